"""Real work, in processes that a test kills. Each tells `pipe` when it starts and what it saved."""

import itertools
import random
import time

from PySide6.QtWidgets import QApplication

import lesionlab.core.finetuning.finetune  # noqa: F401 (imported once, before the forks)
from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.window import Window
from lesionlab.app.main import main
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import Model, find_model
from tests.gui.user import User
from tests.helpers import SIZE


class Waiter:
    def waitUntil(self, condition, timeout):  # noqa: N802
        deadline = time.monotonic() + timeout / 1000
        while not condition():
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.001)


def opened(folder):
    create_application()
    window = Window()
    window.show()
    user = User(Waiter(), window)
    user.drop(folder)
    user.wait_for_draft()
    return user


def editing(pipe, folder, models, seed):
    user, places = opened(folder), random.Random(seed)
    pipe.send(None)
    for record in itertools.cycle(list(user.session.listing.records())):
        user.session.go_to(record)
        user.wait_for_draft()
        before = user.mask.copy()
        user.press(places.choice("BE"))
        user.drag(*[[places.randrange(side) for side in SIZE] for _ in range(6)])
        user.wait_until_saved()
        if (user.mask != before).any():
            pipe.send((user.name, user.mask))
        user.session.review.transfers.back_up()


def drafting(pipe, folder, models, seed):
    user = opened(folder)
    pipe.send(None)
    for model in itertools.cycle(models):
        user.workspace.assistant.use(Model.at(model))
        user.workspace.segment_all()
        user.until(lambda: not user.workspace.assistant.segment_all.is_running)


def importing(pipe, folder, models, seed):
    pipe.send(None)
    main(["import", str(folder), str(folder.with_name("offered")), "--accepted", "--replace"])


def training(pipe, folder, models, seed):
    pipe.send(None)
    main(["finetune", str(folder), "-o", str(folder.with_name("tuned")), "--model", str(models[0])])


def everything(folder, model):
    """The window drafts, takes a correction and fine-tunes; then a batch runs."""
    Predictor.start(find_model(None), "cpu")  # on a busy machine, deriving outlasts a user's wait
    user = opened(folder)
    user.workspace.assistant.use(Model.at(model))
    user.smart_click((20, 20))
    for _ in range(4):
        user.wait_for_draft()
        user.press("B")
        user.drag((10, 10), (40, 12))
        user.press("Return")
    user.wait_until_saved()
    user.press("Ctrl+T")
    user.until(user.workspace.model.verdict.use_anyway_button.isVisible, 200)
    user.window.close()
    main(["segment", str(folder), "-o", str(folder.with_name("out"))])
