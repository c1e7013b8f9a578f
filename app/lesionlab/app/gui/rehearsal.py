"""Works the real window through a review and its Fine-tune button, for the smoke test.

It is part of the program because nothing outside a frozen build can reach its buttons.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QEventLoop, QTimer

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.dialogs.manual import FIRST_PAGE, ManualDialog
from lesionlab.app.gui.window import Window
from lesionlab.app.gui.workspace import Workspace
from lesionlab.core import synthetic
from lesionlab.core.errors import LesionLabError
from lesionlab.core.review.reader import given_name, remember_name
from lesionlab.core.system.log import describe, log

REVIEWED_IMAGES = 4  # the fewest that fine-tuning takes
PATIENCE = 900  # seconds for each step
POLL_MS = 50


def rehearse(folder: Path) -> None:
    """Only on images of its own, since it accepts their drafts unseen."""
    folder.mkdir()
    synthetic.write_demo(folder)
    remember_name(given_name() or "rehearsal")
    _application, window = create_application(), Window()
    sys.excepthook = lambda _kind, error, _traceback: log.error("%s", describe(error))
    window.show()
    window.open_folder(folder)
    try:
        _wait("the folder to open", lambda: window.workspace)
        assert window.workspace
        _review_and_fine_tune(window, window.workspace)
        _wait("a measurement", window.workspace.lesions.table.topLevelItemCount)
        _read_manual(window)
    except LesionLabError as error:
        log.error("%s", error)  # the windowed program has no standard error
        raise
    finally:
        if window.workspace:
            window.workspace.model.job.cancel()
        window.close()


def _review_and_fine_tune(window: Window, workspace: Workspace) -> None:
    session, assistant, panel = workspace.session, workspace.assistant, workspace.model

    def wait_for_draft() -> None:
        def is_drafted() -> bool:
            if assistant.problem:
                raise LesionLabError(assistant.problem)
            image = session.image
            is_open = image and session.record and session.record.status.is_open_to_drafts
            is_current = image and image.offered_by == assistant.model.manifest.id
            return bool(image and is_open and is_current and image.has_been_painted)

        _wait("a draft", is_drafted)
        if not (session.image and session.image.document.mask.any()):
            raise LesionLabError("The draft is empty.")

    for _ in range(REVIEWED_IMAGES):
        wait_for_draft()
        window.bars.actions["accept"].trigger()
    _wait("the reviews", lambda: session.listing.tally["reviewed"] == REVIEWED_IMAGES)
    panel.start_button.click()
    _wait("fine-tuning", lambda: not panel.job.is_running)
    if panel.verdict.isHidden():
        raise LesionLabError(panel.status.text())
    panel.verdict.use_anyway_button.click()  # four images are too few for a verdict
    wait_for_draft()


def _read_manual(window: Window) -> None:
    dialog = ManualDialog(window)
    dialog.go_to(FIRST_PAGE)
    dialog.reject()


def _wait(what: str, is_there: Callable[[], object]) -> None:
    deadline, loop = time.monotonic() + PATIENCE, QEventLoop()
    while not is_there():
        if time.monotonic() > deadline:
            raise LesionLabError(f"The window waited in vain for {what}.")
        QTimer.singleShot(POLL_MS, loop.quit)
        loop.exec()
