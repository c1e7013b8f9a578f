"""What a training run says after each step. The window reads it without importing torch."""

import msgspec


class Progress(msgspec.Struct, frozen=True):
    step: int
    steps: int
    loss: float
    seconds_left: float
    validation_dice: dict[str, float]  # by source; empty between validations
