"""What the predictor expects of whatever runs a network."""

from typing import Protocol

from lesionlab.core.inference.looks import Look
from lesionlab.core.masks.arrays import Floats


class Runtime(Protocol):
    """Several threads may call one at once."""

    @property
    def device(self) -> str:
        """As `--device` names it."""

    @property
    def description(self) -> str: ...

    def segment(self, image: Floats, with_features: bool) -> Look:
        """Takes (1, S, S, C), at any of the model's sizes."""
