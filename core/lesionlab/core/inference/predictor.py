"""The one predictor, behind the window, batch, evaluation and the fine-tuning verdict."""

from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference import looks
from lesionlab.core.inference.runtime import Runtime, start_runtime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Floats, Pixels
from lesionlab.core.models.library import Model
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.prediction import Prediction, as_stored


class Analysis(NamedTuple):
    """A prediction, with what is needed to compare its image with others."""

    prediction: Prediction
    features: Floats


class Predictor:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.model, self.runtime = model, runtime

    @classmethod
    def start(cls, model: Model, device: str = "auto", *, for_batch: bool = False) -> "Predictor":
        if model.manifest.network.takes_prompts:
            raise LesionLabError(f"{model.folder} answers boxes and clicks. It makes no drafts.")
        return cls(model, start_runtime(model, device, for_batch=for_batch))

    @property
    def min_side(self) -> int:
        """Decoding an image any larger than this gains nothing."""
        return self.model.manifest.preprocessing.size

    def predict(self, picture: Picture) -> Prediction:
        return self._answer(picture, with_features=False)[0]

    def analyse(self, picture: Picture) -> Analysis:
        """Slower than `predict` on an easy image, since the features need the full size."""
        prediction, features = self._answer(picture, with_features=True)
        assert features is not None
        return Analysis(prediction, features)

    def _answer(self, picture: Picture, *, with_features: bool) -> tuple[Prediction, Floats | None]:
        preprocessing = self.model.manifest.preprocessing
        view, pixels = preprocessing.crop(picture)
        square = to_square(pixels, preprocessing.size)
        if preprocessing.first_size is None:
            answer = full = self._look(square, with_features)
        else:
            answer = full = self._look(to_square(square, preprocessing.first_size), False)
            is_enough = looks.is_enough(answer)
            if with_features or not is_enough:
                full = self._look(square, with_features)
            if not is_enough:
                answer = looks.combined(answer, full)
        grid, probability = as_stored(looks.outline_of(answer)), looks.lesion_probability(answer)
        return Prediction(grid, view, picture.width, picture.height, probability), full.features

    def _look(self, square: Pixels, with_features: bool) -> looks.Look:
        image = self.model.manifest.preprocessing.normalise(square)[None]
        return self.runtime.segment(image, with_features).checked()
