"""Starts Qt and shows the window."""

import gc
import os
import signal
import sys
from pathlib import Path

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.style.theme import apply_theme
from lesionlab.app.gui.style.widgets import tell
from lesionlab.app.gui.window import Window
from lesionlab.core.errors import LesionLabError
from lesionlab.core.system.locations import resource
from lesionlab.core.system.log import describe

# A busy worker gives way to the window after this long, not after Python's usual 5 ms.
THREAD_SWITCH_SECONDS = 0.001


def create_application() -> QApplication:
    sys.setswitchinterval(THREAD_SWITCH_SECONDS)
    application = QApplication(["LesionLab"])
    application.setDesktopFileName("lesionlab")
    application.setStyle("Fusion")
    apply_theme()
    gc.freeze()  # or each full collection would walk all that was imported, and stall the window
    application.setWindowIcon(QIcon(str(resource("icon.png"))))
    return application


def run_window(folder: Path | None) -> int:
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise LesionLabError(
            "There is no screen for the window. See lesionlab --help for commands."
        )
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    application, window = create_application(), Window()
    sys.excepthook = lambda _kind, error, _traceback: tell(window, describe(error))
    if folder:
        window.open_folder(folder)
    window.show()
    return application.exec()
