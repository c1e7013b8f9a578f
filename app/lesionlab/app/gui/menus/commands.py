"""Opens the dialogs. Each is imported when it is first wanted, so that the window starts fast."""

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.style.widgets import tell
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


def add_frames(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.video import VideoDialog

    if clips := workspace.session.review.clips:
        VideoDialog(workspace.session, workspace.assistant, clips, workspace).open()
    else:
        tell(
            workspace,
            "There is no video in this folder. Put one in it, or open the video's folder.",
        )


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
