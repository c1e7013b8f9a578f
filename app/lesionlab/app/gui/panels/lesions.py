"""The label to draw with, the draft's threshold, and each lesion's measurements and fields."""

from functools import partial
from html import escape

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QMenu,
    QPushButton,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from lesionlab.app.gui.canvas.badges import Badge, badges_of
from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.panels.fields import FieldsPanel
from lesionlab.app.gui.preferences import is_ticked, settings
from lesionlab.app.gui.style.appearance import swatch
from lesionlab.app.gui.style.widgets import (
    ask_text,
    button,
    choice,
    column,
    muted_label,
    named,
    row,
    slider,
    stretching,
    styled,
    tab_focused,
    text_label,
)
from lesionlab.core.editing.document import Document
from lesionlab.core.editing.shaping import move_threshold
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.measurements import Measured, Measurement, measure_with_diameters
from lesionlab.core.masks.objects import Findings

MIDDLE = 50
MAX_LISTED, MAX_WITH_DIAMETERS = 200, 12
SETTLE_MS = 60
NUMBER_COLUMN, MIN_ROWS = 3, 2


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
        self.change_button, menu = styled(tab_focused(QPushButton("Change")), "menu"), QMenu(self)
        menu.addAction("Rename…", self._rename)
        menu.addAction("Colour…", self._recolour)
        self._merge_action = menu.addAction("Delete or merge…", self._merge)
        self.change_button.setMenu(menu)
        self.threshold = slider("Threshold of the draft", 1, 99, MIDDLE)
        self.threshold.setToolTip("To the left the draft takes in more, to the right less")
        self.threshold_value = muted_label(wrap=False)
        self.table = tab_focused(named(QTreeWidget(), "Lesions"))
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(["Label", "Size", "Area", "#"])
        self.table.header().moveSection(NUMBER_COLUMN, 0)
        self.table.setMinimumHeight((MIN_ROWS + 1) * (self.fontMetrics().height() + 8))
        self.table.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self.fields = FieldsPanel(editor)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.table.header().setStretchLastSection(False)
        self.table.header().setMinimumSectionSize(1)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.details = muted_label()
        self.diameters = tab_focused(QCheckBox("Draw the diameters"))
        self.diameters.toggled.connect(self._show_diameters)
        self.diameters.setChecked(is_ticked("diameters", at_first=False))
        looser, tighter = (text_label(each, wrap=False) for each in ("Looser", "Tighter"))
        threshold = row(looser, self.threshold, tighter, self.threshold_value)
        labels = stretching(row(self.label, self.add_button, self.change_button), 0)
        layout = column(self.table, self.details, self.fields, self.diameters, threshold, labels)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.worker = WorkerThread(self)  # its own, since importing scikit-image takes a while
        self._badges: list[Badge] = []
        self._measured: list[Measurement] = []
        self._scale: tuple[float, float] | None = None  # of what has been measured
        self._settle = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._settle.timeout.connect(self._measure)
        self.label.activated.connect(
            lambda place: editor.label_lesion(list(self._labels.names)[place])
        )
        self.table.itemSelectionChanged.connect(self._row_chosen)
        editor.lesion_chosen.connect(self._show_chosen)
        self.threshold.valueChanged.connect(self._move_threshold)
        self.threshold.sliderReleased.connect(self._keep_threshold)
        self._labels.changed.connect(self._show_labels)
        self._session.shown.connect(self._clear)
        for changed in (
            self._session.shown,
            self._session.changed,
            editor.context.assistant.answered,
        ):
            changed.connect(self._refresh)
        self._session.record_changed.connect(self._follow_scale)
        self._session.shown.connect(self._follow_scale)
        self._show_labels()

    def _show_diameters(self, shown: bool) -> None:
        settings().setValue("diameters", shown)
        canvas = self._editor.context.canvas
        canvas.look.shows_diameters = shown
        canvas.update()

    def _rename(self) -> None:
        labels = self._labels
        ask_text(self, "The label's name:", labels.names[labels.active], labels.rename_active)

    def _recolour(self) -> None:
        from lesionlab.app.gui.dialogs.labels import ask_for_colour

        ask_for_colour(self._labels, self)

    def _merge(self) -> None:
        from lesionlab.app.gui.dialogs.labels import MergeLabelDialog

        MergeLabelDialog(self._labels, self).open()

    def _show_labels(self) -> None:
        canvas, colours = self._editor.context.canvas, self._labels.colours
        if canvas.look.colours != colours:
            canvas.look.colours = colours
            canvas.update()
        self._merge_action.setEnabled(len(self._labels.names) > 1)
        self.label.clear()
        for value, name in self._labels.names.items():
            self.label.addItem(swatch(colours[value]), name)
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
        canvas = self._editor.context.canvas
        is_playing = self._session.is_held  # a scale holds for one frame
        scale = None if is_playing else self._session.mm_per_pixel
        if (self._session.image or is_playing) and canvas.look.scale != scale:
            canvas.look.scale = scale
            canvas.update()
        if self._session.mm_per_pixel != self._scale:
            self._settle.start()

    def _measure(self) -> None:
        self._scale = self._session.mm_per_pixel
        if image := self._session.image:
            document = image.document
            work = partial(_measured, document.settled_mask.copy(), document.findings, self._scale)
            self.worker.submit(work, partial(self._show_measured, image), key="measure")

    def _clear(self) -> None:
        with QSignalBlocker(self.table):
            self.table.clear()
        self._measured, self._badges = [], []
        self._show_chosen()

    def _show_measured(self, image: object, read: tuple[list[Measured], list[Badge]]) -> None:
        if image is not self._session.image:
            return
        with QSignalBlocker(self.table):
            self.table.clear()
        measured, self._badges = read
        self._measured, canvas = [each.size for each in measured], self._editor.context.canvas
        largest = sorted(measured, key=lambda each: -each.size.area_px)[:MAX_WITH_DIAMETERS]
        canvas.look.diameters = [each.diameters for each in largest]
        if canvas.look.shows_diameters:
            canvas.update()
        for each in self._measured:
            if each.area_mm2 is None:
                size = f"{each.longest_diameter_px:.0f} x {each.perpendicular_diameter_px:.0f} px"
                area = f"{each.area_px:,} px"
            else:
                size = f"{each.longest_diameter_mm:.1f} x {each.perpendicular_diameter_mm:.1f} mm"
                area = f"{each.area_mm2:.1f} mm²"
            name = self._labels.names.get(each.label, "")
            item = QTreeWidgetItem(self.table, [name, size, area, str(each.lesion)])
            item.setToolTip(0, f"<p>{escape(name)}</p>")
            item.setIcon(0, swatch(self._labels.colours.get(each.label, (0, 0, 0))))
        self._show_chosen()

    def _row_chosen(self) -> None:
        numbers = [int(item.text(NUMBER_COLUMN)) for item in self.table.selectedItems()]
        self._editor.choose_lesion(numbers[0] if numbers else None)

    def _show_chosen(self) -> None:
        number = self._editor.selected_lesion
        self._editor.context.canvas.show_badges(self._badges, number)
        places = [place for place, each in enumerate(self._measured) if each.lesion == number]
        with QSignalBlocker(self.table):
            self.table.clearSelection()
            if places and (item := self.table.topLevelItem(places[0])):
                self.table.setCurrentItem(item)
        if not self._measured:
            self.details.clear()
            return
        each = self._measured[places[0] if places else 0]
        perimeter = (
            f"{each.perimeter_mm:.1f} mm" if each.perimeter_mm else f"{each.perimeter_px:.0f} px"
        )
        self.details.setText(f"Perimeter {perimeter}, circularity {each.circularity:.2f}")


def _measured(
    mask: Mask, findings: Findings, scale: tuple[float, float] | None
) -> tuple[list[Measured], list[Badge]]:
    lesions = findings.lesions_in(mask)[:MAX_LISTED]
    measured = [measure_with_diameters(each.number, each.region, scale) for each in lesions]
    return measured, badges_of(lesions, mask)
