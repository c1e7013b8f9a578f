"""Boxes and clicks, scored and timed: python benchmarks/prompts.py DATA [scores] [rival] [false].

`rival` runs SAM 2.1 tiny beside us on the hard site. It needs `transformers`, and downloads it.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from lesionlab.core.editing.clicking import deepest_error
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import lesions_of
from lesionlab.core.models.library import find_model
from lesionlab.core.simulated_user import SimulatedUser, boxes_around

from timing import lesionlab

HARD_SITE = "new-site/polypgen/val"
SETS = [HARD_SITE, "polyp/colondb/test", "skin/isic2017/test", "histology/glas/test"]
SAM = "facebook/sam2.1-hiera-tiny"
CLICKS = 3


def scores(data: Path) -> None:
    for name in SETS:
        command = lesionlab("evaluate", data / name, "--boxes", "--clicks", CLICKS, "--json")
        said = json.loads(
            subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
        )
        clicks = " ".join(f"{each:.3f}" for each in said["dice_by_clicks"])
        print(
            f"{name}: box {said['dice_box']:.3f}, imprecise {said['dice_imprecise_box']:.3f}; "
            f"by clicks {clicks}; {said['worse_after_click']:.1%} of clicks make it worse",
            flush=True,
        )


def false(data: Path) -> None:
    """One right-click in the middle of each lesion drafted on a frame that has none."""
    predictor, prompter, whole = Predictor.start(find_model(None)), Prompter.start(), []
    for example in read_dataset(data / "polyp/polyp-free/test").examples:
        picture = example.load()[0]
        scene, draft = (
            Scene.of(picture, predictor.model.manifest.preprocessing),
            predictor.predict(picture).mask(),
        )
        for lesion in lesions_of(draft):
            click = deepest_error(lesion.inside, 0 * lesion.inside)
            click = click._replace(x=click.x + lesion.box.left, y=click.y + lesion.box.top)
            patch, after = prompter.click(scene, draft, [click]), draft.copy()
            after[patch.box.slices] = patch.values
            whole.append(not (after[lesion.box.slices] & lesion.inside).any())
    print(f"one right-click removes {sum(whole)} of {len(whole)} false lesions whole")


class Sam:
    def __init__(self) -> None:
        import torch
        from transformers import Sam2Model, Sam2Processor

        torch.set_grad_enabled(False)
        self._model = Sam2Model.from_pretrained(SAM, use_kernels=False).eval()
        self._processor = Sam2Processor.from_pretrained(SAM)

    def see(self, pixels: np.ndarray) -> None:
        inputs = self._processor(images=pixels, return_tensors="pt")
        self._sizes = inputs["original_sizes"]
        self._embeddings = self._model.get_image_embeddings(inputs["pixel_values"])

    def outline(self, boxes: list) -> np.ndarray:
        prompts = self._processor(
            input_boxes=[list(map(list, boxes))], original_sizes=self._sizes, return_tensors="pt"
        )
        answer = self._model(
            image_embeddings=self._embeddings,
            input_boxes=prompts["input_boxes"],
            multimask_output=False,
        )
        return (
            self._processor.post_process_masks(answer.pred_masks, self._sizes)[0]
            .numpy()
            .any((0, 1))
        )


def rival(data: Path) -> None:
    """The times are processor times, from an image that is open to the mask of its first box."""
    prompter, sam, preprocessing = Prompter.start(), Sam(), find_model(None).manifest.preprocessing
    figures = defaultdict(list)
    for example in read_dataset(data / HARD_SITE).examples:
        picture, truth = example.load()
        if not truth.any():
            continue
        boxes = boxes_around(truth, example.name)
        time.sleep(0.05)  # each library's threads spin for a while after its work
        start = time.process_time()
        user = SimulatedUser(prompter, Scene.of(picture, preprocessing), truth)
        prompter.outline(user.scene, boxes["box"][0]).mask()
        figures["LesionLab, CPU ms"].append(1000 * (time.process_time() - start))
        for kind, each in boxes.items():
            figures[f"LesionLab, {kind}"].append(user.dice_of_boxes(each))
        start = time.process_time()
        sam.see(picture.pixels)
        sam.outline(boxes["box"][:1])
        figures["SAM 2.1 tiny, CPU ms"].append(1000 * (time.process_time() - start))
        for kind, each in boxes.items():
            figures[f"SAM 2.1 tiny, {kind}"].append(dice(sam.outline(each), truth))
    for name, values in figures.items():
        print(
            f"{name}: mean {np.mean(values):.3f}, median {np.median(values):.3f} of {len(values)}"
        )


if __name__ == "__main__":
    for part in sys.argv[2:] or ["scores", "false", "rival"]:
        {"scores": scores, "false": false, "rival": rival}[part](Path(sys.argv[1]))
