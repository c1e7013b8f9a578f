"""Times the real window on a folder of large photographs: python benchmarks/window.py FOLDER."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

STARTED = time.perf_counter()
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.window import Window

REVIEW_PACE_SECONDS = 0.5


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


def is_shown(window: Window, *, drafted: bool = True) -> bool:
    image = window.workspace and window.workspace.desk.image
    return bool(image and image.has_been_painted and (image.document.draft or not drafted))


def review(window: Window) -> None:
    workspace, steps, clicks = window.workspace, [], []
    for _ in range(14):
        pause(REVIEW_PACE_SECONDS)
        width, height = workspace.desk.image.size
        clicks.append(
            milliseconds(
                lambda: workspace.canvas.tool.press((0.6 * width, 0.5 * height), False),  # noqa: B023
                lambda: not workspace.assistant.is_answering_clicks,
            )
        )
        pause(REVIEW_PACE_SECONDS / 2)
        steps.append(milliseconds(lambda: workspace.desk.step(1), lambda: is_shown(window)))
    report("next image with its draft", steps)
    report("smart click", clicks)
    ticks, timer = [], QTimer(interval=1)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    workspace.segment_all()
    wait(lambda: not workspace.assistant.segment_all.is_running)
    print(f"longest stall during Segment all: {1000 * np.diff(ticks).max():.0f} ms")


def draw(window: Window, photograph: Path) -> None:
    large = photograph.parent.with_name("large")
    large.mkdir()
    cv2.imwrite(str(large / "1.jpg"), cv2.resize(cv2.imread(str(photograph)), (6000, 4000)))
    window.open_folder(large)
    wait(lambda: is_shown(window))
    canvas = window.workspace.canvas
    window.workspace.editor.use_tool("Brush")
    canvas.tool.press((1000, 1000), False)
    report(
        "brush, 24 MP",
        [
            milliseconds(lambda n=n: canvas.tool.drag((1000 + 40 * n, 1000 + 20 * n)))
            for n in range(60)
        ],
    )
    canvas.end_gesture()
    pause(1)
    report(
        "zoom, 24 MP",
        [milliseconds(lambda: canvas.zoom(1.05, QPointF(400, 300))) for _ in range(60)],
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


def main(folder: Path) -> None:
    create_application()
    window = Window()
    window.resize(1366, 768)
    window.open_folder(folder)
    window.show()
    for name, drafted in (("first image", False), ("its draft", True)):
        wait(lambda drafted=drafted: is_shown(window, drafted=drafted))
        print(f"launch to {name}: {time.perf_counter() - STARTED:.2f} s")
    review(window)
    draw(window, folder / "0.jpg")
    open_many(window, folder / "0.jpg")
    window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
