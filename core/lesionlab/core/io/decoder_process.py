"""Runs DICOM's rarer decoders in a child process, since a file can make them abort or hang."""

import atexit
import os
import pickle
import queue
import subprocess
import threading
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from lesionlab.core.errors import LesionLabError
from lesionlab.core.system.subprocesses import own_command

PATIENCE_SECONDS = 120

_idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()


def decode(syntax: str, stream: bytes, options: dict[str, Any]) -> NDArray[Any]:
    """One compressed frame, with the options of pydicom's `Decoder.as_array`."""
    child = _free_child()
    assert child.stdin and child.stdout
    watchdog = threading.Timer(PATIENCE_SECONDS, child.kill)
    watchdog.daemon = True
    watchdog.start()
    try:
        pickle.dump((syntax, stream, options), child.stdin)
        child.stdin.flush()
        answer = pickle.load(child.stdout)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        _end(child)
        raise LesionLabError("Its compressed pixels are damaged: the decoder stopped.") from error
    finally:
        watchdog.cancel()
    _idle.put(child)
    if isinstance(answer, str):
        raise LesionLabError(f"Its compressed pixels cannot be decoded ({answer}).")
    return answer


def serve() -> None:
    """The child's side. It ends when its input closes, and so with its parent."""
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # the decoders print their complaints
        with suppress(EOFError):
            while True:
                pickle.dump(_answer(*pickle.load(requests)), answers)
                answers.flush()


def _answer(syntax: str, stream: bytes, options: dict[str, Any]) -> NDArray[Any] | str:
    from pydicom.encaps import encapsulate
    from pydicom.pixels.decoders.base import get_decoder

    try:
        return get_decoder(syntax).as_array(encapsulate([stream]), index=0, **options)[0]
    except Exception as error:  # the decoders raise a dozen unrelated kinds
        return str(error).splitlines()[-1].strip() if str(error) else type(error).__name__


def _free_child() -> subprocess.Popen[bytes]:
    with suppress(queue.Empty):
        while (child := _idle.get_nowait()).poll() is not None:
            _end(child)
        return child
    return subprocess.Popen(
        own_command("decode"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _end(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), child:
        child.kill()


@atexit.register
def _end_idle_children() -> None:
    while not _idle.empty():
        _end(_idle.get())
