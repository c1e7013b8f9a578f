"""Times LesionLab beside a plain baseline: python benchmarks/run.py DATA [PART…].

DATA is the folder of research data sets (docs/development.md). Run it on an idle machine.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2

import growth
from timing import HERE, lesionlab, timed

IMAGES = 100
LAUNCHES = 5
ALTERNATIONS = 3
# Each library has its own switch.
AVX2_ONLY = {
    "OV_CPU_MAX_ISA": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def make_sets(data: Path, scratch: Path) -> None:
    for name in ("endoscopy", "dermoscopy"):
        (scratch / name).mkdir()
    for file in sorted((data / "new-site/bkai/test/images").iterdir())[:IMAGES]:
        enlarged = cv2.resize(cv2.imread(str(file)), (1280, 1000), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(str(scratch / "endoscopy" / file.name), enlarged)
    photographs = sorted((data / "as-published/isic2017/images").iterdir())
    for number, file in enumerate(islice(cycle(photographs), IMAGES)):
        shutil.copyfile(file, scratch / "dermoscopy" / f"{number}.jpg")


def batch(data: Path, scratch: Path, **environment: str) -> None:
    for folder in (scratch / "endoscopy", scratch / "dermoscopy"):
        out, runs = Path(tempfile.mkdtemp(dir=scratch)), []
        timed(lesionlab("segment", folder, "-o", out / "warm"), **environment)
        for number in range(ALTERNATIONS):
            ours, peak = timed(lesionlab("segment", folder, "-o", out / f"{number}"), **environment)
            baseline = [sys.executable, HERE / "baseline.py", folder, out / f"plain-{number}"]
            plain, _ = timed(baseline, **environment)
            runs.append((ours, peak, plain, plain / ours))
        ours, peak, plain, ratio = map(statistics.median, zip(*runs, strict=True))
        each = ", ".join(f"{run[-1]:.1f}" for run in runs)
        print(
            f"{folder.name}: {ours:.1f} s, {peak:.0f} MB; plain {plain:.1f} s; "
            f"{ratio:.1f}x, the median of {each}",
            flush=True,
        )


def avx2(data: Path, scratch: Path) -> None:
    batch(data, scratch, **AVX2_ONLY, LESIONLAB_CACHE=str(scratch / "avx2-cache"))


def start_up(data: Path, scratch: Path) -> None:
    """Seen from outside, so that it serves a frozen build too."""
    times = []
    for _ in range(1 + LAUNCHES):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copy(scratch / "dermoscopy/0.jpg", folder)
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, lesionlab(folder)))) as window:
            while window.poll() is None:
                time.sleep(0.01)
                logs = folder.glob(".lesionlab/records/*.revisions")
                if any(b'"kind":"draft"' in log.read_bytes() for log in logs):
                    times.append(time.perf_counter() - start)
                    break
            window.kill()
    print(f"launch to a saved draft: median {statistics.median(times[1:]):.2f} s")


def window(data: Path, scratch: Path) -> None:
    def script(name: str, *arguments: object) -> list[str]:
        return [sys.executable, str(HERE / name), *map(str, arguments)]

    launches = [
        subprocess.check_output(
            script("first_image.py", scratch / "dermoscopy", time.time())
        ).split()
        for _ in range(1 + LAUNCHES)
    ]
    for name, times in zip(("first image", "draft"), zip(*launches[1:], strict=True), strict=True):
        print(f"launch to the {name}: median {statistics.median(map(float, times)):.2f} s")
    subprocess.run(script("window.py", scratch / "dermoscopy"), check=True)


def review(data: Path, scratch: Path) -> None:
    """Boxes, clicks and accepting, in the window."""
    avx2_only = AVX2_ONLY | {"LESIONLAB_CACHE": str(scratch / "avx2-cache")}
    for processor, held in (("as it is", {}), ("held to AVX2", avx2_only)):
        for images in ("endoscopy", "dermoscopy"):
            print(f"{images}, {processor}", flush=True)
            folder = shutil.copytree(scratch / images, scratch / f"{images} {processor}")
            command = [sys.executable, HERE / "window.py", folder, "review"]
            subprocess.run(command, check=True, env=os.environ | held)


def long_day(data: Path, scratch: Path) -> None:
    subprocess.run(
        [sys.executable, HERE / "window.py", scratch / "dermoscopy", "long-day"], check=True
    )


def accuracy(data: Path, scratch: Path) -> None:
    subprocess.run([sys.executable, HERE / "accuracy.py", data], check=True)


PARTS = {
    "batch": batch,
    "avx2": avx2,
    "accuracy": accuracy,
    "start-up": start_up,
    "review": review,
    "window": window,
    "long-day": long_day,
    "growth": growth.tenfold,
    "files": growth.many_files,
}


def main(data: str, *parts: str) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as name:
        os.environ["LESIONLAB_HOME"] = str(Path(name, "home"))
        make_sets(Path(data), Path(name))
        for part in parts or PARTS:
            print(f"\n{part}", flush=True)
            PARTS[part](Path(data), Path(name))


if __name__ == "__main__":
    main(*sys.argv[1:])
