"""Asks how long the ruler's line really is."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from lesionlab.app.gui.desk.desk import Desk
from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.widgets import column, named, text_label


class CalibrationDialog(Dialog):
    def __init__(self, desk: Desk, pixels: float, parent: QWidget) -> None:
        super().__init__("Set the scale", parent)
        self._desk, self._pixels = desk, pixels
        self.length = named(QDoubleSpinBox(suffix=" mm", minimum=0.01, maximum=2000), "Real length")
        self.length.setValue(10)
        self.length.selectAll()
        self.extend = QCheckBox("Also for all listed images that have no scale from DICOM")
        caution = (
            "Extend it only if the magnification and image size never change. In endoscopy they do."
        )
        question = text_label(f"The line is {pixels:.0f} pixels long. How long is it really?")
        self.setLayout(
            column(
                question, self.length, self.extend, text_label(caution), self.buttons("Set scale")
            )
        )

    def accept(self) -> None:
        desk, catalogue = self._desk, self._desk.catalogue
        listed = map(catalogue.at, range(catalogue.rowCount() if self.extend.isChecked() else 0))
        entries = [entry for entry in listed if entry.calibration != "dicom"]
        entries += [desk.entry] if desk.entry else []
        scale = self.length.value() / self._pixels
        desk.saver.write(partial(desk.study.calibrate, [entry.id for entry in entries], scale))
        for entry in entries:
            catalogue.update(entry._replace(mm_across=scale, mm_down=scale, calibration="ruler"))
        desk.changed.emit()
        super().accept()
