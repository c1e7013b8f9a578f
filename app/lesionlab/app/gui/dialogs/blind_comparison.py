"""Asks which of two outlines is better, without saying which model drew it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.dialogs.base import Advance, Dialog, run_with_progress
from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import button, column, named, row, tell, text_label
from lesionlab.core.finetuning import blind
from lesionlab.core.finetuning.judging import parent_of
from lesionlab.core.finetuning.verdict import Votes
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.models.library import Model

MIN_PAIRS = 6  # fewer could never be a clear majority
TOO_ALIKE = (
    "The two models draw nearly the same outlines on the images that neither has trained on, "
    "or there are too few such images. There is nothing to choose between."
)


class BlindComparisonDialog(Dialog):
    def __init__(
        self, pairs: list[blind.Pair], done: Callable[[Votes], object], parent: QWidget
    ) -> None:
        super().__init__("Compare the models blind", parent)
        self._pairs, self._done = pairs, done
        self._chose_new: list[bool | None] = []
        self._question = text_label(bold=True)
        self.views = [named(PictureView(), f"The {side} outline") for side in ("left", "right")]
        choices = {
            "Left": ("← The left", 0),
            "Down": ("↓ Neither", None),
            "Right": ("The right →", 1),
        }
        buttons = []
        for key, (text, place) in choices.items():
            buttons.append(button(text, partial(self._choose, place)))
            QShortcut(QKeySequence(key), self, partial(self._choose, place), autoRepeat=False)
        for view in self.views:
            view.setMinimumSize(480, 420)
        self.setLayout(column(self._question, row(*self.views), row(*buttons)))
        self._show()

    def _show(self) -> None:
        done = len(self._chose_new)
        self._question.setText(
            f"Which outline needs less correcting? ({done + 1} of {len(self._pairs)})"
        )
        for view, pixels in zip(self.views, self._pairs[done].pictures, strict=True):
            view.show_pixels(pixels)

    def _choose(self, place: int | None) -> None:
        pair, chosen = self._pairs[len(self._chose_new)], self._chose_new
        chosen.append(None if place is None else place == pair.place_of_new)
        if len(chosen) < len(self._pairs):
            self._show()
        else:
            self.accept()
            self._done(Votes(chosen.count(True), chosen.count(False), chosen.count(None)))


def compare_blind(
    session: Session, new: Model, done: Callable[[Votes], object], parent: QWidget
) -> None:
    names, review = blind.candidates(list(session.listing.records())), session.review

    def prepare(advance: Advance) -> list[blind.Pair]:
        models = [Predictor.start(each, "cpu") for each in (parent_of(new), new)]
        return blind.most_different(
            models[0],
            models[1],
            names,
            lambda name, side: review.read_source(name, side).picture,
            advance,
        )

    def show(pairs: list[blind.Pair]) -> None:
        if len(pairs) < MIN_PAIRS:
            tell(parent, TOO_ALIKE)
        else:
            BlindComparisonDialog(pairs, done, parent).open()

    run_with_progress(parent, "Finding where the models differ", prepare, show)
