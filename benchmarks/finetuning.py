"""What `finetune` gains: python benchmarks/finetuning.py DATA [CASE…] [--model M] [--device D]."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.datasets import Example, read_dataset
from lesionlab.core.models.library import find_model

from learning import SEEDS, looser, shuffled
from timing import lesionlab, timed

CASES = ("bkai", "looser-skin", "least-confident", "glas")


def split(case: str, options: argparse.Namespace) -> tuple[list[Example], list[Example]]:
    """The images that were reviewed, and those that score the result."""

    def read(*names: str) -> list[Example]:
        return [each for name in names for each in read_dataset(options.data / name).examples]

    if case == "looser-skin":
        images = shuffled(read("skin/isic2017/test"), 0)
        return images[:100], images[100:300]
    if case == "least-confident":
        predict = Predictor.start(find_model(options.model), options.device).predict
        images = read(*(f"new-site/bkai/{part}" for part in ("train", "val", "test")))
        images.sort(key=lambda example: predict(example.load()[0]).confidence)
        return images[:50], images[50:]
    folder = {"bkai": "new-site/bkai", "glas": "histology/glas"}[case]
    return read(f"{folder}/train"), read(f"{folder}/test")


def write(examples: list[Example], folder: Path, case: str) -> Path:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for number, example in enumerate(examples):
        shutil.copyfile(example.image, folder / f"images/{number}{example.image.suffix}")
        mask = (example.read_mask() > 0).view(np.uint8)
        mask = looser(mask) if case == "looser-skin" else mask
        Image.fromarray(mask * 255).save(folder / f"masks/{number}.png")
    return folder


def measure(case: str, options: argparse.Namespace, scratch: Path) -> None:
    reviewed, others = split(case, options)
    scored, device = write(others, scratch / "scored", case), ("--device", options.device)

    def dice(model: object) -> float:
        command = lesionlab("evaluate", scored, "--model", model, "--json", *device)
        return json.loads(subprocess.check_output(list(map(str, command))))["dice"]

    before, after = dice(options.model), []
    for seed in SEEDS:
        data = write(shuffled(reviewed, seed), scratch / f"reviewed-{seed}", case)
        new = scratch / f"model-{seed}"
        took, _ = timed(lesionlab("finetune", data, "--model", options.model, "-o", new, *device))
        after.append(dice(new))
        outcome = json.loads((new / "report.json").read_bytes())["outcome"]
        print(f"{case}, order {seed}: {after[-1]:.4f} in {took:.0f} s; {outcome}", flush=True)
    removed = (np.mean(after) - before) / (1 - before)
    print(f"{case}: {before:.4f} to {np.mean(after):.4f}, {removed:.0%} of the error", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--model", default="m2unet")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as temporary:
            measure(name, arguments, Path(temporary))
