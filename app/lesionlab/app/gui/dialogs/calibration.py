"""Asks how long the line that sets the scale really is."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QWidget

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, muted_label, named, text_label
from lesionlab.core.plurals import counted
from lesionlab.core.review.review import ScaleChange


class CalibrationDialog(Dialog):
    def __init__(self, session: Session, pixels: float, parent: QWidget) -> None:
        super().__init__("Set the scale", parent)
        self._session, self._pixels, self._owner = session, pixels, parent
        self._image, self._record = session.image, session.record
        self.length = named(QDoubleSpinBox(suffix=" mm", minimum=0.01, maximum=2000), "Real length")
        self.length.setValue(10)
        self.length.selectAll()
        self.extend = QCheckBox("Use it also for listed images of this size that have no scale")
        caution = "Tick this only if the magnification never changes. In endoscopy it does."
        question = text_label(f"The line is {pixels:.0f} pixels long. How long is it really?")
        self.setLayout(
            column(
                question, self.length, self.extend, muted_label(caution), self.buttons("Set scale")
            )
        )

    def accept(self) -> None:
        session, image, record = self._session, self._image, self._record
        scale, extends = self.length.value() / self._pixels, self.extend.isChecked()
        super().accept()
        if image is None or record is None:
            return
        own = ScaleChange(record.name, record.ruler_scale, scale)
        if not extends:
            session.set_scales([own])
            return
        others = [name for name in session.listing.listed_names() if name != record.name]

        def extend(names: list[str]) -> None:
            session.set_scales([own, *(ScaleChange(name, None, scale) for name in names)])
            session.message.emit(
                f"The scale holds for {counted(len(names), 'more image')}. "
                f"{len(others) - len(names)} have their own, are of another size, or cannot be "
                "read. Ctrl+Z takes it back."
            )

        find = partial(session.review.read_unscaled, others, image.size)
        run_with_progress(self._owner, "Checking the images", find, extend)
