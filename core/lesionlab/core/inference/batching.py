"""Turns calls from several threads into batches, without ever waiting for one to fill."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Whichever thread gets the turn also does what has queued up behind it meanwhile."""

    def __init__(self, run: Callable[[list[Item]], Sequence[Result]], largest: int) -> None:
        self._run, self._largest = run, largest
        self._waiting: deque[tuple[Item, Future[Result]]] = deque()
        self.turn = threading.Lock()

    def __call__(self, item: Item) -> Result:
        answer: Future[Result] = Future()
        self._waiting.append((item, answer))
        while not answer.done():
            with self.turn:
                if not answer.done():
                    self._run_next()
        return answer.result()

    def _run_next(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(self._largest, len(self._waiting)))]
        try:
            results = self._run([item for item, _ in taken])
        except BaseException as error:
            for _, answer in taken:
                answer.set_exception(error)
        else:
            for (_, answer), result in zip(taken, results, strict=True):
                answer.set_result(result)
