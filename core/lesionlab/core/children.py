"""How LesionLab starts itself as a child process, installed by pip or frozen."""

import os
import sys
from pathlib import Path


def own_command(*arguments: object) -> list[str]:
    program = [sys.executable, "-P", "-m", "lesionlab.app"]
    if getattr(sys, "frozen", False):  # the command line, which lies beside the windowed program
        program = [str(Path(sys.executable).with_name("lesionlab" + ".exe" * (os.name == "nt")))]
    return [*program, *map(str, arguments)]
