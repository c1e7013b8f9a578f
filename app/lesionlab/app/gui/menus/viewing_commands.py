"""Figures, comparing, details and the manual. Each is imported when it is first wanted."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.workspace import Workspace


def make_figure(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.figure import make_figure

    _when_still(workspace, partial(make_figure, workspace.session, workspace.canvas))


def copy_figure(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.figure import copy_figure

    _when_still(workspace, partial(copy_figure, workspace.session, workspace.canvas))


def compare(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.side_by_side import compare_images

    _when_still(workspace, partial(compare_images, workspace.session, workspace))


def details(workspace: Workspace) -> None:
    from lesionlab.app.gui.dialogs.details import show_details

    _when_still(workspace, partial(show_details, workspace.session, workspace))


def _when_still(workspace: Workspace, command: Callable[[], None]) -> None:
    """A video that is playing pauses first, and its frame may then have to be read."""
    session = workspace.session
    was_playing = session.is_held
    workspace.player.pause()
    if was_playing and session.image is None:
        session.shown.connect(command, Qt.ConnectionType.SingleShotConnection)
    else:
        command()


def manual(window: QWidget) -> None:
    from lesionlab.app.gui.dialogs.manual import open_manual

    open_manual(window)
