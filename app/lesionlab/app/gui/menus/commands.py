"""Opens the dialogs. Each is imported when it is first wanted, so that the window starts fast."""

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.workspace import Workspace


def import_masks(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.importing import ImportDialog

    ImportDialog(workspace.session, workspace).open()


def import_patients(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.importing import ask_for_patients

    ask_for_patients(workspace.session, workspace)


def export(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.export import ExportDialog

    ExportDialog(workspace.session, workspace).open()


def pick_frames(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.video import PickFramesDialog

    workspace.player.pause()
    if clip := workspace.player.clip:
        PickFramesDialog(workspace.session, clip, workspace).open()


def add_frame(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.video import add_to_list

    workspace.player.pause()
    if clip := workspace.player.clip:
        number = workspace.player.number
        add_to_list(workspace.session, clip, lambda *_: [number], workspace)


def draw_view(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.view import ViewDialog

    if image := workspace.session.image:
        ViewDialog(image, workspace.assistant, workspace).open()


def erase(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.erasing import EraseDialog

    EraseDialog(workspace.session, workspace).open()


def manage_models(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.models import ModelsDialog

    ModelsDialog(workspace.assistant, workspace).open()


def doctor(window: QWidget) -> None:
    from lesionlab.app.gui.dialogs.doctor import DoctorDialog

    DoctorDialog(window).open()


def about(window: QWidget) -> None:
    from lesionlab.app.gui.dialogs.about import AboutDialog

    AboutDialog(window).open()
