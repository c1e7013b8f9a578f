"""Fine-tuning on two cores, alone and beside a busy program: python benchmarks/busy.py.

It needs Linux and an otherwise idle machine, and takes about three minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from PIL import Image

from lesionlab.core import synthetic

from timing import lesionlab

IMAGES = 8  # 48 steps
MAX_RATIO = 2.5
BUSY_LOOP = [sys.executable, "-c", "while True: pass"]


def write_dataset(folder: Path) -> None:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for seed in range(IMAGES):
        pixels, mask = synthetic.draw(seed)
        Image.fromarray(pixels).save(folder / f"images/{seed}.jpg")
        Image.fromarray(mask * 255).save(folder / f"masks/{seed}.png")


def fine_tune(data: Path, output: Path, *, as_the_window: bool, busy: bool) -> float:
    """The window's child yields to other programs, so it has more to lose."""
    command = lesionlab("finetune", data, "-o", output, *["--for-window"] * as_the_window)
    quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        if busy:
            stack.callback(stack.enter_context(subprocess.Popen(BUSY_LOOP)).kill)
        start = time.perf_counter()
        if stack.enter_context(subprocess.Popen(list(map(str, command)), **quiet)).wait():
            sys.exit("Fine-tuning failed.")
        return time.perf_counter() - start


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ.pop("OMP_NUM_THREADS", None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_dataset(data := folder / "data")
        alone = fine_tune(data, folder / "alone", as_the_window=False, busy=False)
        print(f"Alone: {alone:.1f} s", flush=True)
        ratios = []
        for title, as_the_window in {"command": False, "window": True}.items():
            took = fine_tune(data, folder / title, as_the_window=as_the_window, busy=True)
            ratios.append(took / alone)
            print(f"Beside a busy program, from the {title}: {took:.1f} s, {ratios[-1]:.2f}x")
    sys.exit(0 if max(ratios) <= MAX_RATIO else f"That is more than {MAX_RATIO}x.")


if __name__ == "__main__":
    main()
