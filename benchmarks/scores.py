"""The figures of docs/models.md, through `segment`: python benchmarks/scores.py DATA [MODEL]."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.masks.metrics import dice
from lesionlab.core.prediction import UNLIKELY

from timing import lesionlab

LESION_FREE, UNSEEN = "polyp/polyp-free/test", ("polyp/colondb/test", "new-site/polypgen/val")
SETS = [
    *UNSEEN,
    *("new-site/bkai/test", "polyp/kvasir/test", "polyp/clinicdb/test"),
    *("skin/isic2017/test", "skin/ham10000/val", "as-published/isic2017", LESION_FREE),
]
CHANGED_SETS = ["new-site/bkai/val", "polyp/polyp-free/val", "skin/ham10000/val"]
GREEN = (20, 165, 135)


def run(*arguments: object) -> bytes:
    command = list(map(str, lesionlab(*arguments)))
    return subprocess.run(command, check=True, capture_output=True).stdout


def read_rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def segment(images: Path, model: str, scratch: Path) -> tuple[Path, list[dict[str, str]]]:
    out = Path(tempfile.mkdtemp(dir=scratch))
    run("segment", images, "-o", out, "--model", model)
    return out, read_rows(out / "results.csv")


def scores(data: Path, model: str, scratch: Path) -> None:
    probabilities = {}
    for name in SETS:
        out, rows = segment(data / name / "images", model, scratch)
        summary = json.loads(run("evaluate", data / name, "--predictions", out, "--json"))
        empty = np.mean([row["lesions"] == "0" for row in rows])
        figures = ", ".join(f"{key} {summary[key]:.4f}" for key in ("dice", "precision", "recall"))
        print(f"{name}: {figures}; {empty:.1%} of drafts are empty", flush=True)
        probabilities[name] = np.array([float(row["lesion_probability"] or 1) for row in rows])
    for level in sorted({0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, UNLIKELY}):
        false = np.mean(probabilities[LESION_FREE] >= level)
        missed = ", ".join(f"{np.mean(probabilities[name] < level):.1%}" for name in UNSEEN)
        print(f"empty under {level}: {false:.1%} of polyp-free frames drafted; missed {missed}")


def with_corner_box(image: Image.Image, mask: np.ndarray) -> Image.Image | None:
    top, right = round(0.7 * image.height), round(0.33 * image.width)
    image.paste(GREEN, (0, top, right, image.height))
    return None if mask[top:, :right].any() else image


def with_256_colours(image: Image.Image, _: np.ndarray) -> Image.Image:
    return image.quantize(256)


def changes(data: Path, model: str, scratch: Path) -> None:
    """Whether a change that leaves the lesion alone leaves the answer alone."""
    for name in CHANGED_SETS:
        plain, _ = segment(data / name / "images", model, scratch)
        for change in (with_corner_box, with_256_colours):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            for example in read_dataset(data / name).examples:
                picture, mask = example.load()
                if changed := change(Image.fromarray(picture.pixels), mask):
                    changed.save(folder / f"{example.image.stem}.png", compress_level=1)
            out, rows = segment(folder, model, scratch)
            pairs = [
                [np.asarray(Image.open(f / row["mask"])) for f in (plain, out)] for row in rows
            ]
            gained = sum(after.any() > before.any() for before, after in pairs)
            lost = sum(after.any() < before.any() for before, after in pairs)
            agreement = [dice(*pair) for pair in pairs if pair[0].any() and pair[1].any()]
            print(
                f"{name}, {change.__name__}: of {len(rows)}, {gained} gain a mask and {lost} lose "
                f"one; the others' agree at Dice {np.mean(agreement):.3f}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in (scores, changes):
            part(Path(sys.argv[1]), [*sys.argv[2:], "m2unet"][0], Path(temporary))
