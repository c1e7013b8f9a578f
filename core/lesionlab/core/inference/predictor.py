"""The one predictor, behind the window, batch, evaluation and the fine-tuning verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lesionlab.core.editing.clicking import Click, take_answer
from lesionlab.core.editing.document import Patch
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference import looks
from lesionlab.core.inference.runtime import Runtime, start_runtime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.models.hints import CLICK_WIDTHS, bump, encode_hints
from lesionlab.core.models.library import Model
from lesionlab.core.models.manifest import REFINER_FILE
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.prediction import Prediction, from_bytes_grid, to_bytes_grid

CLICKED_LOGIT = 3.0


@dataclass(frozen=True)
class Analysis:
    """A prediction, with what is needed to answer clicks on it."""

    prediction: Prediction
    features: Sequence[Floats]


class Predictor:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.runtime = model, runtime

    @classmethod
    def start(cls, model: Model, device: str = "auto", *, for_batch: bool = False) -> "Predictor":
        return cls(model, start_runtime(model, device, for_batch=for_batch))

    @property
    def min_side(self) -> int:
        """Decoding an image any larger than this gains nothing."""
        return self.model.manifest.preprocessing.size

    def predict(self, picture: Picture) -> Prediction:
        return self.analyse(picture, for_clicks=False).prediction

    def analyse(self, picture: Picture, *, for_clicks: bool = True) -> Analysis:
        preprocessing = self.model.manifest.preprocessing
        view, pixels = preprocessing.crop(picture)
        square = to_square(pixels, preprocessing.size)
        if preprocessing.first_size is None:
            answer = full = self._look(square, for_clicks)
        else:
            answer = full = self._look(to_square(square, preprocessing.first_size), False)
            is_enough = looks.is_enough(answer)
            if for_clicks or not is_enough:
                full = self._look(square, for_clicks)
            if not is_enough:
                answer = looks.combined(answer, full)
        # Rounded as a study stores it, so that a draft is the same mask before and after saving.
        grid = from_bytes_grid(to_bytes_grid(looks.outline_of(answer)))
        probability = looks.lesion_probability(answer)
        prediction = Prediction(grid, view, picture.width, picture.height, probability)
        return Analysis(prediction, full.features)

    def _look(self, square: Pixels, with_features: bool) -> looks.Look:
        image = self.model.manifest.preprocessing.normalise(square)[None]
        look = self.runtime.segment(image, with_features)
        if not (np.isfinite(look.logits).all() and np.isfinite(look.presence or 0)):
            raise LesionLabError("The model's answer is not a number. Its weights are damaged.")
        return look

    def click(
        self, analysis: Analysis, mask: Mask, clicks: Sequence[Click], label: int = 1
    ) -> Patch:
        """Answers the last of `clicks`, which are those made in a row on this mask."""
        if not (self.model.folder / REFINER_FILE).exists():
            raise LesionLabError("This model was trained without smart click. Use the brush.")
        base, click = analysis.prediction, clicks[-1]
        cells = analysis.features[0].shape[-1]
        hints = encode_hints(mask, clicks, base.view, cells)
        logits = self.runtime.refine(hints[None], analysis.features)[0, 0]
        # The person is right: where the refiner disagrees, the clicked spot changes all the same.
        spot, sign = bump(click, base.view, cells, CLICK_WIDTHS[0]), 1 if click.adds else -1
        if (under_click := spot > 0.4).any():
            shortfall = max(0.0, CLICKED_LOGIT - float((sign * logits[under_click]).min()))
            logits = logits + sign * shortfall * spot
        answer = Prediction(logits, base.view, base.width, base.height)
        return take_answer(mask, answer, click, label)
