"""Lets the window paint the next image before the other threads take the interpreter."""

import time

PAINT_SECONDS = 0.012
_quiet_until = 0.0


def ask_for_quiet() -> None:
    global _quiet_until
    _quiet_until = time.monotonic() + PAINT_SECONDS


def give_way() -> None:
    """For a background thread, before each job."""
    if (wait := _quiet_until - time.monotonic()) > 0:
        time.sleep(wait)
