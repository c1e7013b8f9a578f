"""Times a large study, and one on a slow share: python benchmarks/study.py. It needs `cc`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import cv2

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.window import Window
from lesionlab.core import synthetic
from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import find_model
from lesionlab.core.review.reader import remember_name
from lesionlab.core.review.review import Review
from lesionlab.core.states import Draft

from window import is_shown, milliseconds, pause, report

HERE = Path(__file__).parent
LARGE, SHARED, RUNS = 20_000, 1_000, 5


@mock.patch("os.fsync", int)  # only making the study is spared the wait
def make_study(folder: Path, reviewed: int, unseen: int) -> None:
    """Each reviewed image has what the window saves: a draft, a stroke, an accept and a time."""
    folder.mkdir(parents=True)
    pixels, truth = synthetic.draw(0, 320, 240)
    for number in range(reviewed + unseen):
        pixels[:8, :16] = [[[255 * (number >> bit & 1)] for bit in range(16)]]
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels[..., ::-1])
    model, review = Predictor.start(find_model(None)), Review(folder)
    review.scan()
    manifest = model.model.manifest
    draft = Draft(model.predict(review.read_source("0.jpg").picture), manifest.id, manifest.name)
    for record in review.records()[:reviewed]:
        image = review.open_image(record.name)
        review.offer_draft(image, draft)
        review.edit(image, lambda document: document.apply(Patch.whole(truth)))
        review.edit(image, Document.accept)
        review.add_time(image, 3)


def time_opening(folder: Path) -> None:
    create_application()
    window = Window()
    window.show()
    before = time.process_time()
    took = milliseconds(lambda: window.open_folder(folder), lambda: is_shown(window, drafted=False))
    print(took, 1000 * (time.process_time() - before), flush=True)
    os._exit(0)


def time_review(folder: Path) -> None:
    """The study has never been backed up, so the first backup is made meanwhile."""
    create_application()
    window = Window()
    window.show()
    milliseconds(lambda: window.open_folder(folder), lambda: is_shown(window))
    session, steps = window.workspace.session, []
    milliseconds(session.go_to_next_to_do, lambda: is_shown(window))
    for _ in range(12):
        pause(0.7)
        steps.append(milliseconds(window.workspace.editor.accept, lambda: is_shown(window)))
    report("accept to the next image, during a backup", steps)
    print(f"closing: {milliseconds(window.close):.0f} ms")


def main(scratch: Path) -> None:
    def child(*arguments: object, **environment: str) -> str:
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | environment, text=True)

    os.environ.update(LESIONLAB_HOME=str(scratch / "home"), QT_QPA_PLATFORM="offscreen")
    remember_name("Reader")
    large, shared, library = scratch / "a/large", scratch / "b/shared", scratch / "slow_share.so"
    make_study(large, LARGE, 0)
    times = [map(float, child(__file__, "open", large).split()) for _ in range(RUNS)]
    took, used = map(statistics.median, zip(*times, strict=True))
    print(f"open {LARGE:,} reviewed images: median {took:.0f} ms, {used:.0f} ms of the processor")

    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "slow_share.c"], check=True)
    slow = {"LD_PRELOAD": str(library), "SLOW_SHARE": str(shared.parent)}
    make_study(shared, SHARED - 20, 20)
    launches = [
        float(child(HERE / "first_image.py", shared, time.time(), **slow).split()[0])
        for _ in range(RUNS)
    ]
    median = statistics.median(launches)
    print(f"launch to the first of {SHARED:,} images on a slow share: median {median:.2f} s")
    shutil.rmtree(shared / ".lesionlab/backups", ignore_errors=True)
    print(child(__file__, "review", shared, **slow), end="")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"open": time_opening, "review": time_review}[sys.argv[1]](Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))
