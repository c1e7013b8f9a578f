"""Works through many images on a few threads, with only a few in memory at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 4  # each holds a decoded image
MAX_GPU_THREADS = 16  # a GPU waits for the decoding otherwise


def batch_threads(*, for_gpu: bool = False) -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_GPU_THREADS if for_gpu else MAX_THREADS)


def map_in_order(
    work: Callable[[Item], Result], items: Iterable[Item], *, for_gpu: bool = False
) -> Iterator[Result]:
    threads = batch_threads(for_gpu=for_gpu)
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
