"""The line under the image: a hint or message, background work, and whether all is saved."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog, QProgressBar, QSizePolicy, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.panels.device import device_name
from lesionlab.app.gui.style.widgets import (
    button,
    column,
    muted_label,
    named,
    row,
    styled,
    tell,
    text_label,
)
from lesionlab.core.inference.fallback import RuntimeState
from lesionlab.core.plurals import counted

MESSAGE_MS = 8000
SAVED_ELSEWHERE = (
    "Your changes are now kept in {}. They go back into the study by themselves once it can be "
    "written. On another computer, File > Import masks takes that folder."
)


class StatusPanel(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._session = editor, editor.context.session
        self._batch = editor.context.assistant.segment_all
        self.message, self.saved = text_label(wrap=False), muted_label(wrap=False)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.bar = named(QProgressBar(format="Drafting %v of %m"), "Segment all")
        self.bar.setMaximumWidth(220)
        self.stop_button = button("Stop", self._batch.cancel)
        self.alarm = styled(text_label(bold=True), "alarm")
        self.elsewhere_button = button("Save elsewhere…", self.save_elsewhere)
        self.elsewhere, self.colleagues = styled(text_label(), "notice"), text_label(wrap=False)
        self.device = muted_label(wrap=False)
        line, warning = (
            row(self.message, self.bar, self.stop_button, self.colleagues, self.device, self.saved),
            row(self.alarm, self.elsewhere_button),
        )
        for each in (line, warning):
            each.setStretch(0, 1)
        layout = column(warning, self.elsewhere, line)
        layout.setContentsMargins(8, 2, 8, 4)
        self.setLayout(layout)
        # The canvas must not change size, and move under the pointer, when the bar appears.
        self.saved.setMinimumWidth(self.fontMetrics().horizontalAdvance("Not saved"))
        self.saved.setMinimumHeight(self.stop_button.sizeHint().height())
        self._expiry = QTimer(self, singleShot=True, interval=MESSAGE_MS)
        self._expiry.timeout.connect(self._show_hint)
        editor.changed.connect(self._show_hint)
        self._session.message.connect(self.say)
        self._session.saving_changed.connect(self._refresh)
        self._session.colleagues_changed.connect(self._refresh)
        self._batch.changed.connect(self._refresh)
        self._batch.ended.connect(self._batch_ended)
        editor.context.assistant.inference.runtime_changed.connect(self._show_runtime)
        self._show_hint()
        self._refresh()

    def say(self, message: str) -> None:
        self._show(message, bold=True)
        self._expiry.start()

    def save_elsewhere(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Keep the study in"):
            self._session.worker.submit(
                partial(self._session.review.save_elsewhere, Path(folder)),
                lambda place: tell(self, SAVED_ELSEWHERE.format(place)),
                partial(tell, self),
            )

    def _show_hint(self) -> None:
        self._show(self._editor.context.canvas.tool.hint, bold=False)

    def _show(self, text: str, *, bold: bool) -> None:
        font = self.message.font()
        font.setBold(bold)
        self.message.setFont(font)
        self.message.setText(text)

    def _show_runtime(self, state: RuntimeState) -> None:
        self.device.setText(f"Model runs on: {device_name(state.device)}   ")
        self.device.setToolTip("What runs the model. The Model tab lets you choose.")
        if state.setback:
            self.say(state.setback)

    def _batch_ended(self, message: str) -> None:
        if self._batch.failures:
            tell(self, message, *(f"{name}: {why}" for name, why in self._batch.failures.items()))
        elif self._batch.total:
            self.say(message)

    def _refresh(self) -> None:
        review = self._session.review
        problem, (count, place) = review.writes.problem, review.kept_elsewhere()
        self.saved.setText(
            "Not saved" if problem else "Saved" if review.writes.is_saved else "Saving…"
        )
        self.alarm.setText(
            f"Your latest changes are not saved. They are kept while this window is open. {problem}"
        )
        self.elsewhere.setText(
            f"This folder cannot be written, so your work on {counted(count, 'image')} is kept in "
            f"{place}. Colleagues do not see it yet. It joins the study by itself once that can "
            "be written."
        )
        self.elsewhere.setVisible(count > 0)
        names = sorted({each.name for each in review.colleagues})
        self.colleagues.setText(f"Also here: {', '.join(names)}  " if names else "")
        self.bar.setMaximum(self._batch.total)
        self.bar.setValue(self._batch.done)
        for widget in (self.alarm, self.elsewhere_button):
            widget.setVisible(problem is not None)
        for part in (self.bar, self.stop_button):
            part.setVisible(self._batch.is_running)
