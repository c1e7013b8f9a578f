"""How LesionLab starts itself as a child process, and how that child behaves."""

import ctypes
import os
import sys
import threading
from pathlib import Path

BACKGROUND_NICENESS = 10
BELOW_NORMAL_PRIORITY_CLASS = 0x4000


def own_command(*arguments: object) -> list[str]:
    program = [sys.executable, "-P", "-m", "lesionlab.app"]
    if getattr(sys, "frozen", False):  # the command line, which lies beside the windowed program
        name = "lesionlab.exe" if os.name == "nt" else "lesionlab"
        program = [str(Path(sys.executable).with_name(name))]
    return [*program, *map(str, arguments)]


def lower_priority() -> None:
    """So that the window stays quick."""
    if sys.platform == "win32":
        this_process = ctypes.c_void_p(-1)
        ctypes.windll.kernel32.SetPriorityClass(this_process, BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(BACKGROUND_NICENESS)


def end_when_input_closes() -> None:
    """The parent holds the other end, so this process ends with it even if it is killed."""
    # On Windows, a DLL that looks at standard input as it loads waits behind any read of it.
    pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        try:
            os.read(pipe, 1)
        finally:
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
