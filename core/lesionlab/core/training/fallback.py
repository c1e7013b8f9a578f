"""Trains on a graphics card while that works; then in float32, or on the processor."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import torch

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference import devices
from lesionlab.core.inference.fallback import cause_of
from lesionlab.core.inference.gpu_trial import GPU, GPU_IN_FLOAT32, start_tried
from lesionlab.core.models.library import Model
from lesionlab.core.training.loop import DivergedError

Result = TypeVar("Result")


def on_working_device(
    name: str,
    trial_model: Model,
    train: Callable[[torch.device], Result],
    say: Callable[[str], None],
) -> Result:
    """`train` is called again after a failure, and goes on from its checkpoint if it has one."""
    device = devices.choose_device(name)
    if device == devices.CPU:
        return train(device)
    place, float32 = GPU, devices.fast_dtype(device) == torch.float32
    while True:
        try:
            with devices.held_to_float32(device) if float32 else nullcontext():
                start_tried(trial_model, device, float32=float32)
                return train(device)
        except (MemoryError, torch.OutOfMemoryError):
            say("The graphics card is out of memory: training on the processor instead.")
            break
        except DivergedError:
            if float32:  # then the recipe is at fault
                raise
            failed = f"Training failed on {place}: its loss is not a number."
        except RuntimeError as error:
            failed = f"Training failed on {place}: {cause_of(error)}."
        if not float32:
            say(f"{failed} It goes on in float32.")
            place, float32 = GPU_IN_FLOAT32, True
        elif name == "auto":
            say(f"{failed} It goes on with the processor.")
            break
        else:
            raise LesionLabError(f"{failed} Choose the processor (cpu) instead.")
    return train(devices.CPU)
