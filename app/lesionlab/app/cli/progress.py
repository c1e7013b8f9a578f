"""Progress and messages go to standard error, which leaves standard output to results."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from lesionlab.core.training.progress import Progress

MAX_LISTED = 20


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def say_left_out(causes: Mapping[str, str]) -> None:
    for name, cause in list(causes.items())[:MAX_LISTED]:
        say(f"Left out {name}: {cause}")
    if len(causes) > MAX_LISTED:
        say(f"Left out {len(causes) - MAX_LISTED} more.")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how many are done, and of how many."""
    from tqdm import tqdm

    # A log file gets a line now and then, not ten a second.
    with tqdm(
        desc=title, unit="", mininterval=0.1 if sys.stderr.isatty() else 10, delay=0.01
    ) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance


@contextmanager
def training_bar() -> Iterator[Callable[[Progress], None]]:
    with progress_bar("Training") as advance:

        def report(progress: Progress) -> None:
            advance(progress.step, progress.steps)
            if scores := progress.validation_dice:
                listed = ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
                say(f"\nStep {progress.step}, validation Dice: {listed}")

        yield report
