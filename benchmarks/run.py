"""Times LesionLab beside a plain baseline: python benchmarks/run.py DATA [batch] [window] [memory].

DATA is the folder of research data sets (docs/development.md). Run it on an idle machine.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2

HERE = Path(__file__).parent
LESIONLAB = [sys.executable, "-m", "lesionlab.app"]
IMAGES = 100


def timed(*command: object) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def make_sets(data: Path, scratch: Path) -> dict[str, Path]:
    sets = {"endoscopy, 1.3 MP": scratch / "endoscopy", "dermoscopy, 3.5-12 MP": scratch / "skin"}
    for folder in sets.values():
        folder.mkdir()
    for file in sorted((data / "new-site/bkai/test/images").iterdir())[:IMAGES]:
        enlarged = cv2.resize(cv2.imread(str(file)), (1280, 1000), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(scratch / "endoscopy" / file.name), enlarged)
    photographs = sorted((data / "as-published/isic2017/images").iterdir())
    for number, file in enumerate(islice(cycle(photographs), IMAGES)):
        shutil.copyfile(file, scratch / "skin" / f"{number}.jpg")
    return sets


def batch(sets: dict[str, Path], scratch: Path) -> None:
    for name, folder in sets.items():
        timed(*LESIONLAB, "segment", next(folder.iterdir()), "-o", scratch / f"warm-{folder.name}")
        ours, peak = timed(*LESIONLAB, "segment", folder, "-o", scratch / f"ours-{folder.name}")
        plain, _ = timed(
            sys.executable, HERE / "baseline.py", folder, scratch / f"plain-{folder.name}"
        )
        print(
            f"{name}: {ours:.1f} s and {peak:.0f} MB; baseline {plain:.1f} s; {plain / ours:.1f}x"
        )


def memory(scratch: Path) -> None:
    """With the tests' small model and small images, so that what grows with the count shows."""
    image = cv2.resize(cv2.imread(str(HERE.parent / "tests/data/study-v1/1.jpg")), (64, 48))
    data, model = cv2.imencode(".jpg", image)[1].tobytes(), HERE.parent / "tests/data/model-v1"
    for count in (1, 5_000, 50_000):  # the first run derives the model's fast form
        folder = scratch / f"many-{count}"
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(data)
        seconds, peak = timed(
            *LESIONLAB, "segment", folder, "-o", f"{folder}-out", "--model", model
        )
        if count > 1:
            print(f"{count} files: {seconds:.1f} s and {peak:.0f} MB")


def main(data: str, *parts: str) -> None:
    parts = parts or ("batch", "window", "memory")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["LESIONLAB_HOME"] = str(scratch / "home")
        sets = make_sets(Path(data), scratch)
        if "batch" in parts:
            batch(sets, scratch)
        if "window" in parts:
            subprocess.run([sys.executable, HERE / "window.py", scratch / "skin"], check=True)
        if "memory" in parts:
            memory(scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
