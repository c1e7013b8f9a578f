"""The dialogs of a reader study: its protocol, its instructions, agreement, and settling."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)
from shiboken6 import isValid

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.page import PageDialog
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    column,
    form,
    muted_label,
    named,
    tell,
    text_label,
)
from lesionlab.core.agreement.comparing import Compared
from lesionlab.core.agreement.summary import StudyAgreement
from lesionlab.core.exchange.report import agreement_tables
from lesionlab.core.io import html
from lesionlab.core.plurals import counted
from lesionlab.core.review.adjudication import CLOSE_DICE
from lesionlab.core.study.records import MAX_READERS, Protocol

BLINDING = (
    "With two or more readers, everyone who opens this folder sees only their own work, until they "
    "choose Study > Adjudicate. Work that is done already counts as its author's reading. This "
    "guards against seeing by accident; it is no lock."
)
SETTLING = (
    "These images have all their readings, with the same lesions, labels and choices, and with "
    "numbers within a fifth of each other. Each gets the consensus as its final answer."
)


class ProtocolDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Protocol", parent)
        self._session, self._owner = session, parent
        protocol = session.review.setup.protocol
        self.readers = named(QSpinBox(minimum=1, maximum=MAX_READERS), "Independent readings")
        self.share = named(QDoubleSpinBox(minimum=0.1, maximum=100, decimals=1), "Needed for")
        self.share.setSuffix(" % of the images, chosen at random")
        self.share.setToolTip("The other images need one reading, by whoever gets there first")
        self.drafts = QCheckBox("Readers get the model's help: drafts and smart click")
        self.instructions = named(QPlainTextEdit(tabChangesFocus=True), "Instructions")
        self.instructions.setPlaceholderText("Shown to each reader, and quoted in the report")
        self.readers.valueChanged.connect(lambda count: self.share.setEnabled(count > 1))
        self.readers.setValue(protocol.readers)
        self.share.setEnabled(protocol.is_blinded)
        self.share.setValue(100 * protocol.share)
        self.drafts.setChecked(protocol.drafts)
        self.instructions.setPlainText(protocol.instructions)
        settings = form(self.readers, self.share, self.instructions)
        self.progress, buttons = text_label(), self.buttons("Save")
        self.setLayout(column(settings, self.drafts, muted_label(BLINDING), self.progress, buttons))
        self.resize(560, 440)
        session.worker.submit(session.review.setup.describe_protocol, self._show_progress)

    def _show_progress(self, lines: list[str]) -> None:
        if isValid(self):
            self.progress.setText("Now: " + " ".join(lines))

    def accept(self) -> None:
        session, owner, readers = self._session, self._owner, self.readers.value()
        protocol = Protocol(
            readers,
            self.share.value() / 100 if readers > 1 else 1.0,
            self.drafts.isChecked(),
            self.instructions.toPlainText().strip(),
        )
        if not session.put_images_away():
            return
        super().accept()
        run_with_progress(
            owner,
            "Saving the protocol",
            lambda _: session.review.setup.save_protocol(protocol),
            lambda lines: session.message.emit(" ".join(lines)),
            session.follow_viewpoint,
        )


class InstructionsDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Instructions for readers", parent)
        review = session.review
        self._setup = review.setup
        who = (
            f"You are reading blinded, as {review.reader}: you see only your own work. "
            "If that is not you, choose File > Your name."
        )
        self.instructions = named(
            QPlainTextEdit(readOnly=True, tabChangesFocus=True), "Instructions"
        )
        self.instructions.setPlainText(self._setup.protocol.instructions)
        self.experience = named(QLineEdit(self._setup.experience, maxLength=300), "Your experience")
        self.experience.setPlaceholderText("such as: gastroenterologist, 8 years of colonoscopy")
        self.setLayout(
            column(
                *([text_label(who)] if review.is_blinded else []),
                self.instructions,
                text_label("Your experience, which the report states:"),
                self.experience,
                self.buttons("Continue"),
            )
        )
        self.instructions.setVisible(bool(self._setup.protocol.instructions))
        self.setMinimumWidth(520)
        self.experience.setFocus()

    def accept(self) -> None:
        self._setup.set_experience(self.experience.text().strip())
        super().accept()


class SettleDialog(Dialog):
    def __init__(self, session: Session, close: Sequence[Compared], parent: QWidget) -> None:
        super().__init__("Settle close readings together", parent)
        self._session, self._close, self._owner = session, close, parent
        self.dice = QDoubleSpinBox(minimum=0.5, maximum=1, singleStep=0.01)
        self.dice.setValue(CLOSE_DICE)
        self.count, buttons = text_label(bold=True), self.buttons("Settle them")
        limit = form(named(self.dice, "Lowest Dice between the readers"))
        self.setLayout(column(limit, self.count, text_label(SETTLING), buttons))
        self.dice.valueChanged.connect(self._count)
        self._count()

    def accept(self) -> None:
        session, owner = self._session, self._owner
        work = partial(session.review.adjudication.settle_together, self._chosen())
        super().accept()
        advice = "Study > Take back the settling undoes that."
        run_with_progress(
            owner,
            "Settling",
            work,
            lambda lines: tell(owner, lines[0], advice, *lines[1:]),
            session.reload,
        )

    def _chosen(self) -> list[Compared]:
        return [each for each in self._close if each.least_dice >= self.dice.value()]

    def _count(self) -> None:
        images = counted(len(self._chosen()), "image")
        self.count.setText(f"The readers agree that closely on {images}.")


def settle_together(session: Session, parent: QWidget) -> None:
    session.flush()
    run_with_progress(
        parent,
        "Comparing the readings",
        session.review.adjudication.read_close,
        lambda close: SettleDialog(session, close, parent).open(),
    )


def take_back_settling(session: Session, parent: QWidget) -> None:
    session.flush()
    work = session.review.adjudication.take_back_together
    run_with_progress(parent, "Taking it back", work, lambda e: tell(parent, *e), session.reload)


def show_agreement(session: Session, parent: QWidget) -> None:
    def show(agreement: StudyAgreement) -> None:
        more = html.element("p", "For plots and a methods paragraph, export the report.")
        parts = [html.page_start("Agreement"), *agreement_tables(agreement), more, html.page_end()]
        PageDialog("Agreement", "".join(parts), parent).open()

    session.flush()
    work = session.review.adjudication.read_agreement
    run_with_progress(parent, "Comparing the readings", work, show)
