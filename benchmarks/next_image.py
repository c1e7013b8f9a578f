"""Times the next large image beside labelme: python benchmarks/next_image.py FOLDER PYTHON.

FOLDER holds large photographs, and PYTHON is an interpreter that has labelme 7.9, which needs
Python 3.12. labelme is under the GPL, so it runs in a process of its own and is no dependency.

Both get the same copies of the images and the same outlines, in a window of the same size. A time
runs from the key press until the whole window has been painted with the next image and its outline.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

STEPS, ROUNDS = 20, 3
PACE_SECONDS = 1.0
WINDOW = 1366, 768


def pause(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        QApplication.processEvents()
        time.sleep(0.002)


class PaintWatch(QObject):
    has_painted = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        self.has_painted |= event.type() == QEvent.Type.Paint
        return False


def step_through(window: QWidget, canvas: QWidget, key: Qt.Key, shown, is_ready) -> list[float]:
    """`shown` names the image on the canvas, if it has its outline."""
    watch, times = PaintWatch(), []
    canvas.installEventFilter(watch)
    window.activateWindow()
    canvas.setFocus()
    for _ in range(STEPS):
        pause(PACE_SECONDS)
        while not is_ready():
            pause(0.1)
        before, watch.has_painted = shown(), False
        start = time.perf_counter()
        QTest.keyClick(canvas, key)
        while shown() in (before, None) or not watch.has_painted:
            watch.has_painted = False
            QApplication.processEvents()
        times.append(1000 * (time.perf_counter() - start))
    return times


def lesionlab(folder: Path, key: Qt.Key) -> list[float]:
    from lesionlab.app.gui.application import create_application
    from lesionlab.app.gui.window import Window
    from lesionlab.core.review.reader import remember_name

    from window import is_shown, wait

    create_application()
    remember_name("benchmark")
    window = Window()
    window.resize(*WINDOW)
    window.show()
    window.open_folder(folder)
    wait(lambda: is_shown(window))
    session, canvas = window.workspace.session, window.workspace.canvas
    canvas.used.emit()  # puts the first image's hint away

    def shown() -> str | None:
        return session.current_name if is_shown(window) else None

    times = step_through(window, canvas, key, shown, shown)
    window.close()
    return times


def labelme(folder: Path) -> list[float]:
    from labelme._app import MainWindow

    _application = QApplication(["labelme"])
    window = MainWindow(file_or_dir=str(folder))
    window.resize(*WINDOW)
    window.show()
    canvas = window._canvas_widgets.canvas

    def shown() -> str | None:
        return window._file_list_image_path if canvas.shapes else None

    return step_through(window, canvas, Qt.Key.Key_D, shown, shown)


def write_outlines(folder: Path) -> None:
    """Our drafts as labelme's polygons, with no image inside, which is its quickest form."""
    import cv2

    from lesionlab import api

    model = api.load_model()
    for image in sorted(folder.iterdir()):
        mask = model.segment(image).mask
        rings = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        corners = [cv2.approxPolyDP(ring, 3, closed=True)[:, 0].tolist() for ring in rings]
        shapes = [{"label": "lesion", "shape_type": "polygon", "points": e} for e in corners]
        size = dict(zip(("imageHeight", "imageWidth"), mask.shape, strict=True))
        labels = {"shapes": shapes, "imagePath": image.name, "imageData": None, **size}
        image.with_suffix(".json").write_text(json.dumps(labels))


def compare(source: Path, python: str, scratch: Path) -> None:
    photographs = sorted(source.glob("*.jpg"))
    (plain := scratch / "plain").mkdir()
    for number in range(STEPS + 3):
        shutil.copyfile(photographs[number % len(photographs)], plain / f"{number:02}.jpg")
    write_outlines(shutil.copytree(plain, scratch / "outlined"))
    programs = {
        "labelme, next image": (python, "labelme"),
        "LesionLab, next image": (sys.executable, "next"),
        "LesionLab, accept and next image": (sys.executable, "accept"),
    }
    times: dict[str, list[float]] = {name: [] for name in programs}
    for turn in range(ROUNDS):
        for name, (interpreter, part) in programs.items():
            work = scratch / f"{turn}-{part}"
            shutil.copytree(scratch / "outlined" if part == "labelme" else plain, work / "images")
            own = {"LESIONLAB_HOME": str(work / "home")}
            own |= {"HOME": str(work), "PYTHONPATH": ""} if part == "labelme" else {}
            command = [interpreter, __file__, work / "images", f"--{part}"]
            run = subprocess.run(command, env=os.environ | own, check=True, stdout=subprocess.PIPE)
            times[name] += json.loads(run.stdout.splitlines()[-1])
    theirs = np.percentile(times["labelme, next image"], [50, 95])
    for name, each in times.items():
        median, slow = own_times = np.percentile(each, [50, 95])
        shares = " and ".join(f"{share:.2f}" for share in own_times / theirs)
        print(f"{name}: median {median:.1f} ms, 95% {slow:.1f} ms ({shares} of labelme's)")


def main(folder: str, other: str) -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    if other == "--labelme":
        print(json.dumps(labelme(Path(folder))), flush=True)
        os._exit(0)  # or it would ask whether to save
    elif other in ("--next", "--accept"):
        key = Qt.Key.Key_D if other == "--next" else Qt.Key.Key_Return
        print(json.dumps(lesionlab(Path(folder), key)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(Path(folder), other, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
