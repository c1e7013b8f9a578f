"""Tries each part that depends on the installation, on a synthetic picture."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from lesionlab.core import synthetic
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.fallback import state_of
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.io.clips import open_clip
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.models.library import Model, find_model, list_models
from lesionlab.core.states import Origin, Progress, Status
from lesionlab.core.study.records import Annotation
from lesionlab.core.study.study import Study
from lesionlab.core.system.log import describe

PIXELS, TRUTH = synthetic.draw(0, 320, 240)
MIN_DICE = 0.8


def self_test() -> Iterator[tuple[str, bool, str]]:
    """Yields each check's name, whether it passed, and a remark."""
    checks: dict[str, Callable[[Path], str]] = {
        **{f"{m.manifest.name} drafts": partial(_draft, m) for m in list_models() if m.is_bundled},
        "a box is outlined": _box,
        "a new model gets its fast form": _deriving,
        "a study saves": _study,
        "DICOM opens": _dicom,
        "video opens": _video,
        "the model trains": _training,
    }
    for name, check in checks.items():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                yield name, True, check(Path(folder))
            except Exception as error:
                yield name, False, describe(error)


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise LesionLabError(otherwise)


def _draft(model: Model, _: Path) -> str:
    predictor = Predictor.start(model)
    start = time.perf_counter()
    prediction = predictor.predict(Picture.of(PIXELS))
    took, mask = time.perf_counter() - start, prediction.mask()
    score = dice(mask, TRUTH)
    _expect(score > MIN_DICE, f"Its mask is wrong: Dice {score:.2f}.")
    state = state_of(predictor.runtime)
    is_slow = state.device == "cpu" and not state.description.startswith("OpenVINO")
    _expect(not (is_slow and state.setback), f"The fast path is lost. {state.setback}")
    remark = f"{state.description}, {1000 * took:.0f} ms, Dice {score:.2f}"
    return f"{remark}. {state.setback}" if state.setback else remark


def _box(_: Path) -> str:
    prompter = Prompter.start()
    scene = Scene.of(Picture.of(PIXELS), find_model(None).manifest.preprocessing)
    score = dice(prompter.outline(scene, bounds(TRUTH)).mask(), TRUTH)
    _expect(score > MIN_DICE, f"Its mask is wrong: Dice {score:.2f}.")
    return f"Dice {score:.2f}"


def _deriving(folder: Path) -> str:
    """Anew, since a cached or bundled form would hide that a fine-tuned model gets none."""
    from lesionlab.core.inference.deriving import derive
    from lesionlab.core.inference.openvino_runtime import OpenVinoRuntime

    model = find_model(None)
    derive(model, folder / "fast")
    runtime = OpenVinoRuntime(model, for_batch=False, derived=folder / "fast")
    score = dice(Predictor(model, runtime).predict(Picture.of(PIXELS)).mask(), TRUTH)
    _expect(score > MIN_DICE, f"Its mask is wrong: Dice {score:.2f}.")
    return f"{runtime.description}, Dice {score:.2f}"


def _study(folder: Path) -> str:
    (folder / "image.png").write_bytes(encode(PIXELS, ".png"))
    study = Study(folder)
    study.scan()
    source = study.read_source("image.png")
    study.save(Annotation(source, Status(Progress.ACCEPTED, Origin.PERSON), TRUTH))
    mask = Study(folder).stored(source).mask
    _expect(mask is not None and np.array_equal(mask, TRUTH), "The mask came back changed.")
    return "a mask came back pixel for pixel"


def _dicom(folder: Path) -> str:
    import pydicom
    from pydicom import encaps, uid
    from pydicom.pixels.decoders.base import get_decoder

    tags = pydicom.Dataset()
    tags.SOPClassUID = uid.SecondaryCaptureImageStorage
    tags.set_pixel_data(PIXELS, "RGB", 8)
    tags.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    tags.PhotometricInterpretation = "YBR_FULL_422"
    tags.PixelData = encaps.encapsulate([encode(PIXELS, ".jpg")])
    tags.save_as(folder / "image.dcm", enforce_file_format=True)
    _expect(_is_alike(load_picture(folder / "image.dcm")), "Its colours are wrong.")
    _expect(
        get_decoder(uid.JPEGLosslessSV1).is_available, "The decoder for lossless JPEG is missing."
    )
    return "JPEG, and a decoder for lossless JPEG"


def _video(folder: Path) -> str:
    path = folder / "clip.mp4"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, TRUTH.shape[::-1])
    for _ in range(3):
        video.write(cv2.cvtColor(PIXELS, cv2.COLOR_RGB2BGR))
    video.release()
    with open_clip(path) as clip:
        _expect(len(clip) == 3 and _is_alike(clip.frame(2)), "Its frames are wrong.")
    return "MP4"


def _is_alike(picture: Picture) -> bool:
    return float(cv2.absdiff(picture.pixels, PIXELS).mean()) < 8


def _training(folder: Path) -> str:
    import torch
    from msgspec.structs import replace

    from lesionlab.core.finetuning.plan import plan
    from lesionlab.core.io.datasets import Example
    from lesionlab.core.training.batches import Pool
    from lesionlab.core.training.fallback import on_working_device
    from lesionlab.core.training.run import Run, train

    (folder / "image.png").write_bytes(encode(PIXELS, ".png"))
    pool = Pool("", [Example("image", "", folder / "image.png", lambda: TRUTH)], ())
    parent, setbacks = find_model(None), list[str]()

    def one_step(device: torch.device) -> str:
        recipe = plan("self-test", parent, 1, device, new_kind=False, thorough=False)
        recipe = replace(recipe, schedule=replace(recipe.schedule, steps=1, batch_size=2))
        train(Run(recipe, [pool], parent, device), folder / "model", lambda _: None)
        return f"one step on {device}"

    return ". ".join([on_working_device("auto", parent, one_step, setbacks.append), *setbacks])
