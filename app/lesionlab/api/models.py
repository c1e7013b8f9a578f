"""Models, for scripts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lesionlab.api.tracking import Tracked, track
from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.io.clips import Stills, open_clip
from lesionlab.core.io.images import SIZE_ONLY, load_picture
from lesionlab.core.io.picture import Picture, check_size
from lesionlab.core.masks.geometry import Box, Views
from lesionlab.core.models.library import find_model
from lesionlab.core.prediction import Prediction
from lesionlab.core.study.views import ViewFinder

PathLike = str | os.PathLike[str]
Image = PathLike | NDArray[np.uint8]


class Segmentation:
    """A model's answer for one image, at that image's size."""

    def __init__(self, prediction: Prediction) -> None:
        self._prediction = prediction

    @cached_property
    def mask(self) -> NDArray[np.uint8]:
        """1 on a lesion, else 0. It is empty where a lesion is unlikely."""
        return self._prediction.mask_without_specks()

    @cached_property
    def probabilities(self) -> NDArray[np.float32]:
        """From 0 to 1. The mask is where they are over 0.5, but for specks."""
        return self._prediction.probabilities().astype(np.float32) / np.float32(255)

    @property
    def confidence(self) -> float:
        """From 0 to 1: how sharp the answer is, not the chance of a disease."""
        return self._prediction.confidence

    @property
    def lesion_probability(self) -> float | None:
        """That the image shows any lesion. None from a model that was not trained to say."""
        return self._prediction.lesion_probability


class Model:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    @property
    def name(self) -> str:
        return self._predictor.model.manifest.name

    def segment(self, image: Image, *, box: Sequence[float] | None = None) -> Segmentation:
        """`image` is a file, or an RGB array of uint8 with the shape (height, width, 3).

        With a `box` of (left, top, right, bottom), it outlines the one thing in that box.
        """
        if isinstance(image, str | os.PathLike):
            path = Path(image)
            with concerning(str(path)):
                picture = load_picture(path, self._predictor.min_side if box is None else None)
            picture = picture.with_view_from(ViewFinder().for_file(path))
        else:
            picture = _picture_of(np.asarray(image))
        if box is None:
            return Segmentation(self._predictor.predict(picture))
        inside = _box_in(picture, box)
        scene = Scene.of(picture, self._predictor.model.manifest.preprocessing)
        return Segmentation(self._prompter.outline(scene, inside))

    def track(
        self, video: PathLike | Iterable[Image], masks: Mapping[int, NDArray[Any]]
    ) -> list[Tracked]:
        """Follows the lesions of `masks`, which are by frame number, through all the frames.

        `video` is a file, or its frames as files or RGB arrays. Each value in a mask is a lesion.
        """
        views: Views = {}
        if isinstance(video, str | os.PathLike):
            with concerning(os.fspath(video)):
                clip, views = open_clip(Path(video)), ViewFinder().for_file(Path(video))
        else:
            clip = _stills(list(video))
        with clip:
            return track(self._predictor, self._prompter, clip, masks, views)

    @cached_property
    def _prompter(self) -> Prompter:
        return Prompter.start()


def load_model(name_or_path: PathLike | None = None, *, device: str = "auto") -> Model:
    """The default model, or one by its name or its folder."""
    model = find_model(None if name_or_path is None else os.fspath(name_or_path))
    return Model(Predictor.start(model, device))


def _stills(images: list[Image]) -> Stills:
    def load(index: int, min_side: int | None = None) -> Picture:
        image = images[index]
        if not isinstance(image, str | os.PathLike):
            return _picture_of(np.asarray(image))
        with concerning(os.fspath(image)):
            return load_picture(Path(image), min_side)

    pictures = (load(index, SIZE_ONLY) for index in range(len(images)))
    if len({(each.width, each.height) for each in pictures}) > 1:
        raise LesionLabError("The frames must all have one size.")
    return Stills(len(images), load)


def _box_in(picture: Picture, edges: Sequence[float]) -> Box:
    try:
        box = Box(*(round(float(edge)) for edge in edges))
    except (TypeError, ValueError, OverflowError) as error:
        raise LesionLabError("A box must be four numbers: left, top, right and bottom.") from error
    if box.clipped(picture.width, picture.height).is_empty:
        raise LesionLabError(
            f"The box {tuple(box)} holds no pixel of this image of {picture.width} x "
            f"{picture.height}. Give left, top, right and bottom, in pixels."
        )
    return box


def _picture_of(pixels: NDArray[np.uint8]) -> Picture:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise LesionLabError(
            "An image must be an RGB array of uint8 with the shape (height, width, 3). "
            f"This one is of {pixels.dtype}, with the shape {pixels.shape}."
        )
    check_size(pixels.shape[1], pixels.shape[0])
    return Picture.of(np.ascontiguousarray(pixels))
