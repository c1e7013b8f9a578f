"""How LesionLab starts itself as a child process, installed by pip or frozen."""

import os
import sys
from pathlib import Path


def own_command(*arguments: object) -> list[str]:
    program = [sys.executable, "-P", "-m", "lesionlab.app"]
    if getattr(sys, "frozen", False):  # the command line, which lies beside the windowed program
        name = "lesionlab.exe" if os.name == "nt" else "lesionlab"
        program = [str(Path(sys.executable).with_name(name))]
    return [*program, *map(str, arguments)]
