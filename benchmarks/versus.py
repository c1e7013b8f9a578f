"""CPU seconds of import, segment and each export, against another checkout of the project.

    python benchmarks/versus.py DATA OTHER_CHECKOUT [COMMAND...]

The two take turns, and each figure is the least of its runs, so other work disturbs it little.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lesionlab.core.exchange.formats import FORMATS

import growth
from timing import HERE, SMALL_MODEL, lesionlab

RUNS = {growth.USUAL: 5, 10 * growth.USUAL: 3}


def cpu_seconds(checkout: Path, work: Path, *arguments: object) -> float:
    """User plus system, with any child processes."""
    folders = os.pathsep.join(str(checkout / each) for each in ("app", "core", "resources"))
    own = {"PYTHONPATH": folders, "LESIONLAB_HOME": "home", "LESIONLAB_CACHE": str(work / "cache")}
    # An installed program does not compile its source at each launch.
    own |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(work / "compiled")}
    command, before = list(map(str, lesionlab(*arguments))), os.times()
    subprocess.run(command, cwd=work, env=os.environ | own, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def compare(data: Path, checkouts: list[Path], root: Path, count: int, wanted: list[str]) -> None:
    growth.make_dataset(data, root / "dataset", count)
    masks, places = root / "dataset/masks", [root / "other", root / "this"]
    commands: dict[str, list[object]] = {
        "import": ["import", "study", masks, "--accepted"],
        # A small model, so that reading and writing the files is most of the work.
        "segment": ["segment", "study", "-o", "out", "--model", SMALL_MODEL],
        **{name: ["export", "study", "--format", name, "-o", "out"] for name in FORMATS},
    }
    for checkout, work in zip(checkouts, places, strict=True):
        shutil.copytree(root / "dataset/images", work / "study")
        cpu_seconds(checkout, work, *commands["import"])
    for name in wanted or commands:
        seconds: list[list[float]] = [[], []]
        for _ in range(RUNS[count]):
            for checkout, work, own in zip(checkouts, places, seconds, strict=True):
                shutil.rmtree(work / ("study/.lesionlab" if name == "import" else "out"), True)
                own.append(cpu_seconds(checkout, work, *commands[name]))
        other, this = map(min, seconds)
        print(
            f"{count} images, {name}: {other:.2f} s, now {this:.2f} s ({this / other:.2f})",
            flush=True,
        )


def main(data: str, other: str, *wanted: str) -> None:
    checkouts = [Path(other).resolve(), HERE.parent.resolve()]
    for count in RUNS:
        with tempfile.TemporaryDirectory() as root:
            compare(Path(data), checkouts, Path(root), count, list(wanted))


if __name__ == "__main__":
    main(*sys.argv[1:])
