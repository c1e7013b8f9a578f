"""One run on several processes, as `torchrun` starts them. Each takes a share of every batch."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """This process is number `rank` of `count`. Number 0 alone writes files."""

    rank: int = 0
    count: int = 1

    def share(self, work: Sequence[T]) -> Sequence[T]:
        return work[self.rank :: self.count]

    def gather(self, results: list[T]) -> list[T]:
        """Every rank's results, the same on each."""
        if self.count == 1:
            return results
        parts: list[list[T]] = [[] for _ in range(self.count)]
        distributed.all_gather_object(parts, results)
        return [result for part in parts for result in part]

    def in_step(self, network: nn.Module) -> nn.Module:
        """The network, with rank 0's weights and everyone's gradients."""
        return nn.parallel.DistributedDataParallel(network) if self.count > 1 else network


@contextmanager
def joined_ranks(device: torch.device) -> Iterator[tuple[Ranks, torch.device]]:
    """Without `torchrun` there is one rank, and no socket is opened."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Ranks(), device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size()), device
    finally:
        distributed.destroy_process_group()
