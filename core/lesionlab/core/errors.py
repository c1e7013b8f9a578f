"""The one kind of error that is shown to users as it is."""

from collections.abc import Iterator
from contextlib import contextmanager


class LesionLabError(Exception):
    """A fault in the input or the surroundings. The message names the cause in plain words."""


@contextmanager
def concerning(name: str) -> Iterator[None]:
    """Says which file an error is about."""
    try:
        yield
    except LesionLabError as error:
        raise LesionLabError(f"{name}: {error}") from error
