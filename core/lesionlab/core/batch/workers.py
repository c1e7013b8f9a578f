"""This process's place among several, as torchrun or Slurm gives it."""

import hashlib
import os
from collections.abc import Mapping
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.runtime import means_cpu

ARRAY_SIZE = "SLURM_ARRAY_TASK_COUNT"


class Worker(NamedTuple):
    rank: int = 0
    total: int = 1

    def owns(self, name: str) -> bool:
        """By name, not position, so that workers agree even if files arrive as they start."""
        return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()) % self.total == self.rank


def own_device(device: str, environment: Mapping[str, str] = os.environ) -> str:
    """The workers on one computer take its GPUs in turn, unless the user has named one."""
    if "LOCAL_RANK" not in environment or device not in ("auto", "cuda") or means_cpu(device):
        return device
    import torch

    count = torch.cuda.device_count()
    return f"cuda:{int(environment['LOCAL_RANK']) % count}" if count > 1 else device


def this_worker(environment: Mapping[str, str] = os.environ, *, shares_array: bool) -> Worker:
    """The tasks of an array may each have an input of their own, so sharing must be asked for."""
    rank, total = int(environment.get("RANK", 0)), int(environment.get("WORLD_SIZE", 1))
    if not shares_array:
        return Worker(rank, total)
    if ARRAY_SIZE not in environment:
        raise LesionLabError("--share-array works only in a task of a Slurm array.")
    task, first, step, tasks = (
        int(environment.get(f"SLURM_ARRAY_TASK_{name}", default))
        for name, default in (("ID", 0), ("MIN", 0), ("STEP", 1), ("COUNT", 1))
    )
    last = int(environment.get("SLURM_ARRAY_TASK_MAX", first + (tasks - 1) * step))
    if last != first + (tasks - 1) * step or not first <= task <= last:
        raise LesionLabError("The Slurm array must be one unbroken range, such as --array=0-7.")
    return Worker((task - first) // step * total + rank, tasks * total)
