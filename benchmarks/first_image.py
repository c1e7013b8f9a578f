"""Runs the real program on FOLDER. Prints the seconds from STARTED to its image, then its draft."""

import os
import sys
import threading
import time

from lesionlab.app.main import main


def watch(started: float) -> None:
    """From a thread that imports nothing, so that the program starts as it does for a user."""
    windows = []
    while not hasattr(sys.modules.get("lesionlab.app.gui.window"), "Window"):
        time.sleep(0.002)
    kind = sys.modules["lesionlab.app.gui.window"].Window
    opened = kind._opened
    kind._opened = lambda window, result: (opened(window, result), windows.append(window))
    for drafted in (False, True):
        while not (
            windows
            and (image := windows[0].workspace.session.image)
            and image.has_been_painted
            and (image.offered_by or not drafted)
        ):
            time.sleep(0.002)
        print(time.time() - started, flush=True)
    os._exit(0)


threading.Thread(target=watch, args=[float(sys.argv[2])], daemon=True).start()
main([sys.argv[1]])
