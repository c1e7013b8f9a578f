"""Times the real window on a folder of large photographs: python benchmarks/window.py FOLDER."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.window import Window
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.review.reader import reader_name, remember_name

REVIEW_PACE_SECONDS = 0.5
LONG_DAY = 2000


def wait(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents()
        time.sleep(0.0005)


def pause(seconds: float) -> None:
    end = time.perf_counter() + seconds
    wait(lambda: time.perf_counter() > end)


def milliseconds(act: Callable[[], object], done: Callable[[], object] = lambda: True) -> float:
    start = time.perf_counter()
    act()
    wait(done)
    QApplication.processEvents()
    return 1000 * (time.perf_counter() - start)


def report(name: str, times: list[float]) -> None:
    print(f"{name}: median {np.median(times):.0f} ms, 95% {np.percentile(times, 95):.0f} ms")


@contextmanager
def longest_stall(name: str) -> Iterator[None]:
    ticks, timer = [time.perf_counter()], QTimer(interval=1)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    yield
    timer.stop()
    print(f"longest stall during {name}: {1000 * np.diff(ticks).max():.0f} ms")


def is_shown(window: Window, *, drafted: bool = True) -> bool:
    image = window.workspace and window.workspace.session.image
    return bool(image and image.has_been_painted and (image.document.draft or not drafted))


def prompt(window: Window, start: tuple[float, float], end: tuple[float, float]) -> float:
    """From letting go of the button until the new outline, if it is new, is painted."""
    workspace = window.workspace
    tool, prompts = workspace.canvas.tool, workspace.assistant.prompts
    tool.press(start, False)
    return milliseconds(lambda: tool.release(end), lambda: not prompts.is_busy)


def review(window: Window) -> None:
    workspace, times = window.workspace, defaultdict(list)
    for _ in range(20):
        pause(REVIEW_PACE_SECONDS)
        (width, height), document = workspace.session.image.size, workspace.session.image.document
        box = bounds(document.mask) if document.mask.any() else Box(0, 0, width // 2, height // 2)
        beside = box.left + 0.05 * box.width, box.top + 0.2 * box.height
        times["smart click"].append(prompt(window, beside, beside))
        pause(REVIEW_PACE_SECONDS)
        times["box"].append(prompt(window, box[:2], box[2:]))
        pause(REVIEW_PACE_SECONDS)
        times["accept, to the next image with its draft"].append(
            milliseconds(workspace.editor.accept, lambda: is_shown(window))
        )
    for name, each in times.items():
        report(name, each)


def segment_all(window: Window) -> None:
    workspace = window.workspace
    with longest_stall("Segment all"):
        workspace.segment_all()
        wait(lambda: not workspace.assistant.segment_all.is_running)


def accept(window: Window) -> None:
    window.workspace.editor.accept()
    wait(lambda: is_shown(window) and window.workspace.session.image.offered_by)


def fine_tune(window: Window) -> None:
    """Review goes on meanwhile, from the child's start until it has trained for a while."""
    panel = window.workspace.model
    for _ in range(5):
        accept(window)
    with longest_stall("fine-tuning"):
        window.workspace.fine_tune()
        while panel.job.is_running and len(panel.curve.points) < 10:
            pause(REVIEW_PACE_SECONDS)
            accept(window)
    assert panel.curve.points, panel.status.text()
    panel.job.cancel()


def draw(window: Window, photograph: Path) -> None:
    large = photograph.parent.with_name("large")
    large.mkdir()
    cv2.imwrite(str(large / "1.jpg"), cv2.resize(cv2.imread(str(photograph)), (6000, 4000)))
    window.open_folder(large)
    wait(lambda: is_shown(window))
    canvas = window.workspace.canvas
    window.workspace.editor.use_tool("brush")
    canvas.tool.press((1000, 1000), False)
    report(
        "brush, 24 MP",
        [
            milliseconds(lambda n=n: canvas.tool.drag((1000 + 40 * n, 1000 + 20 * n)))
            for n in range(60)
        ],
    )
    with longest_stall("saving 24 MP"):
        canvas.end_gesture()
        pause(1)
    report(
        "zoom, 24 MP",
        [milliseconds(lambda: canvas.zoom(1.05, QPointF(400, 300))) for _ in range(60)],
    )
    pans = (QPointF(7, 5) * (-1) ** (n // 15) for n in range(60))
    report(
        "pan, 24 MP",
        [milliseconds(lambda by=by: (canvas.viewport.pan(by), canvas.update())) for by in pans],
    )


def open_many(window: Window, photograph: Path) -> None:
    many = photograph.parent.with_name("fifty-thousand")
    many.mkdir()
    for number in range(50_000):
        os.link(photograph, many / f"{number}.jpg")
    for when in ("first", "again"):
        window.close_folder()
        took = milliseconds(
            lambda: window.open_folder(many), lambda: is_shown(window, drafted=False)
        )
        print(f"open 50,000 images, {when}: {took:.0f} ms")
    steps = []
    for _ in range(10):
        pause(REVIEW_PACE_SECONDS)
        steps.append(
            milliseconds(lambda: window.workspace.session.step(1), lambda: is_shown(window))
        )
    report("next image among 50,000", steps)


def long_day(window: Window, photograph: Path) -> None:
    day = photograph.parent.with_name("long-day")
    day.mkdir()
    pixels = cv2.resize(cv2.imread(str(photograph)), (1280, 1000))
    data = cv2.imencode(".jpg", pixels)[1].tobytes()
    for number in range(LONG_DAY + 1):
        (day / f"{number}.jpg").write_bytes(data)
    window.open_folder(day)
    wait(lambda: is_shown(window))
    window.workspace.editor.use_tool("brush")
    for number in range(1, LONG_DAY + 1):
        window.workspace.canvas.tool.press((100, 100), False)
        window.workspace.canvas.end_gesture()
        accept(window)
        if number in (100, 500, 1000, LONG_DAY):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGESIZE") / 2**20
            print(
                f"{window.workspace.session.listing.tally['reviewed']} reviewed: {megabytes:.0f} MB"
            )


def main(folder: Path, *parts: str) -> None:
    create_application()
    remember_name(reader_name())
    window = Window()
    window.resize(1366, 768)
    window.show()
    if "long-day" in parts:
        long_day(window, folder / "0.jpg")
    elif "review" in parts:
        window.open_folder(folder)
        wait(lambda: is_shown(window))
        review(window)
    else:
        window.open_folder(folder)
        wait(lambda: is_shown(window))
        review(window)
        segment_all(window)
        fine_tune(window)
        draw(window, folder / "0.jpg")
        open_many(window, folder / "0.jpg")
    window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
