"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
SMALL_MODEL = HERE.parent / "tests/data/model-v1"


def lesionlab(*arguments: object) -> list[object]:
    """LESIONLAB_PROGRAM names a frozen build to time in place of this Python's."""
    frozen = os.environ.get("LESIONLAB_PROGRAM")
    return [*([frozen] if frozen else [sys.executable, "-m", "lesionlab.app"]), *arguments]


def timed(command: list[object], **environment: str) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole process."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, command)), stdout=quiet, stderr=quiet, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
