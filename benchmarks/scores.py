"""The figures of docs/models.md, through `segment` and `evaluate`.

python benchmarks/scores.py DATA [MODEL] [--card] [--only-scores]
"""

import argparse
import csv
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model
from lesionlab.core.models.manifest import write_manifest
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
CARD = (
    "Mean Dice on test images: Kvasir-SEG {kvasir:.3f}, CVC-ClinicDB {clinicdb:.3f}, ISIC 2017 "
    "{isic2017:.3f}. On sources that it never trained on: CVC-ColonDB {colondb:.3f}, BKAI-IGH "
    "NeoPolyp {bkai:.3f}. It outlines {false:.0%} of polyp-free frames, and leaves {missed:.0%} of "
    "CVC-ColonDB's polyps without a draft."
)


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


def scores(data: Path, model: str, scratch: Path) -> str:
    """Returns what the model's card says of them."""
    probabilities, dices, empties = {}, {}, {}
    for name in SETS:
        out, rows = segment(data / name / "images", model, scratch)
        summary = json.loads(run("evaluate", data / name, "--predictions", out, "--json"))
        empty = np.mean([row["lesions"] == "0" for row in rows])
        dices[name], empties[name] = summary["dice"], empty
        figures = ", ".join(f"{key} {summary[key]:.4f}" for key in ("dice", "precision", "recall"))
        print(f"{name}: {figures}; {empty:.1%} of drafts are empty", flush=True)
        probabilities[name] = np.array([float(row["lesion_probability"] or 1) for row in rows])
    for level in sorted({0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, UNLIKELY}):
        false = np.mean(probabilities[LESION_FREE] >= level)
        missed = ", ".join(f"{np.mean(probabilities[name] < level):.1%}" for name in UNSEEN)
        print(f"empty under {level}: {false:.1%} of polyp-free frames drafted; missed {missed}")
    return CARD.format_map(
        {name.split("/")[1]: dices[name] for name in SETS if name.endswith("/test")}
        | {"false": 1 - empties[LESION_FREE], "missed": empties[UNSEEN[0]]}
    )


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="m2unet")
    parser.add_argument("--card", action="store_true", help="write the scores into its card")
    parser.add_argument("--only-scores", action="store_true", help="skip the changed copies")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        text = scores(options.data, options.model, Path(temporary))
        if options.card:
            found = find_model(options.model)
            card = found.manifest.card | {"Scores": text}
            write_manifest(found.folder, replace(found.manifest, card=card))
        if not options.only_scores:
            changes(options.data, options.model, Path(temporary))
