"""The label to draw with, the draft's threshold, and each lesion's measurements."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtWidgets import QFormLayout, QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.style.appearance import label_icon
from lesionlab.app.gui.style.widgets import (
    ask_text,
    button,
    choice,
    column,
    named,
    row,
    slider,
    tab_focused,
    text_label,
)
from lesionlab.core.editing.document import Document
from lesionlab.core.editing.shaping import move_threshold
from lesionlab.core.masks.measurements import Measurement, measure

MIDDLE = 50
MAX_LISTED = 200
SETTLE_MS = 60


class LesionsPanel(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._session, self._labels = (
            editor,
            editor.context.session,
            editor.context.labels,
        )
        self.label = choice("Label", [])
        self.label.setToolTip("Labels the chosen lesion, and what you draw next (keys 1 to 9)")
        self.add_button = button(
            "New…", lambda: ask_text(self, "The new label's name:", "", self._labels.add)
        )
        self.rename_button = button("Rename…", self._rename)
        self.threshold = slider("Threshold of the draft", 1, 99, MIDDLE)
        self.threshold.setToolTip("To the left the draft takes in more, to the right less")
        self.threshold_value = text_label()
        self.threshold_value.setMinimumWidth(self.fontMetrics().horizontalAdvance("0.00 "))
        self.table = tab_focused(named(QTreeWidget(), "Lesions"))
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(["Lesion", "Size", "Area"])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.details = text_label()
        form = QFormLayout()
        form.addRow(text_label("Threshold"), row(self.threshold, self.threshold_value))
        form.addRow("Label", self.label)
        self.setLayout(
            column(form, row(self.add_button, self.rename_button), self.table, self.details)
        )
        self._measured: list[Measurement] = []
        self._scale: tuple[float, float] | None = None  # of what has been measured
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._measure)
        self.label.activated.connect(
            lambda place: editor.label_lesion(list(self._labels.names)[place])
        )
        self.table.itemSelectionChanged.connect(self._show_details)
        self.threshold.valueChanged.connect(self._move_threshold)
        self.threshold.sliderReleased.connect(self._keep_threshold)
        self._labels.changed.connect(self._show_labels)
        self._session.shown.connect(self.table.clear)
        for changed in (
            self._session.shown,
            self._session.changed,
            editor.context.assistant.answered,
        ):
            changed.connect(self._refresh)
        self._session.record_changed.connect(self._follow_scale)
        self._show_labels()

    def _rename(self) -> None:
        labels = self._labels
        ask_text(self, "The label's name:", labels.names[labels.active], labels.rename_active)

    def _show_labels(self) -> None:
        self.label.clear()
        for value, name in self._labels.names.items():
            self.label.addItem(label_icon(value), name)
        self.label.setCurrentIndex(list(self._labels.names).index(self._labels.active))
        self._settle.start()

    def _refresh(self) -> None:
        document = self._editor.context.document
        self.threshold.setEnabled(bool(document and document.draft))
        with QSignalBlocker(self.threshold):
            self.threshold.setValue(round(100 * document.threshold) if document else MIDDLE)
        self._show_threshold()
        self._settle.start()

    def _show_threshold(self) -> None:
        self.threshold_value.setText(f"{self.threshold.value() / 100:.2f}")

    def _move_threshold(self, percent: int) -> None:
        self._show_threshold()
        document = self._editor.context.document
        if document and document.draft:
            thresholds = document.threshold, percent / 100
            patch = move_threshold(
                document.settled_mask, document.draft.prediction, *thresholds, self._labels.active
            )
            self._editor.context.canvas.repaint_box(document.preview(patch))
            if not self.threshold.isSliderDown():
                self._keep_threshold()

    def _keep_threshold(self) -> None:
        self._session.change(partial(Document.end_gesture, threshold=self.threshold.value() / 100))

    def _follow_scale(self) -> None:
        if self._session.mm_per_pixel != self._scale:
            self._settle.start()

    def _measure(self) -> None:
        self._scale = self._session.mm_per_pixel
        if image := self._session.image:
            work = partial(measure, image.document.mask.copy(), self._scale)
            self._session.worker.submit(
                work, partial(self._show_measured, image.name), key="measure", priority=1
            )

    def _show_measured(self, name: str, measured: list[Measurement]) -> None:
        if name != self._session.current_name:
            return
        self.table.clear()
        self._measured = measured
        for each in measured[:MAX_LISTED]:
            if each.area_mm2 is None:
                size = f"{each.longest_diameter_px:.0f} x {each.perpendicular_diameter_px:.0f} px"
                area = f"{each.area_px:,}"
            else:
                size = f"{each.longest_diameter_mm:.1f} x {each.perpendicular_diameter_mm:.1f} mm"
                area = f"{each.area_mm2:.1f} mm²"
            item = QTreeWidgetItem(self.table, [self._labels.names.get(each.label, ""), size, area])
            item.setIcon(0, label_icon(each.label))
        self._show_details()

    def _show_details(self) -> None:
        chosen = [self.table.indexOfTopLevelItem(item) for item in self.table.selectedItems()]
        self._editor.selected_lesion = chosen[0] if chosen else None
        if not self.table.topLevelItemCount():
            self.details.clear()
            return
        each = self._measured[chosen[0] if chosen else 0]
        perimeter = (
            f"{each.perimeter_mm:.1f} mm" if each.perimeter_mm else f"{each.perimeter_px:.0f} px"
        )
        self.details.setText(f"Perimeter {perimeter}, circularity {each.circularity:.2f}")
