"""View > Image details: the image's size and scale, and a DICOM file's tags."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, named, tell
from lesionlab.core.io.images import is_dicom_file
from lesionlab.core.study.records import RULER

if TYPE_CHECKING:
    from lesionlab.core.io.dicom_details import Detail

Sections = dict[str, Sequence[Sequence[str]]]


class DetailsDialog(Dialog):
    def __init__(self, sections: Sections, parent: QWidget) -> None:
        super().__init__("Image details", parent)
        self.search = named(QLineEdit(placeholderText="Search"), "Search the details")
        self.tree = named(QTreeWidget(), "Details")
        self.tree.setUniformRowHeights(True)
        self.tree.setHeaderLabels(["Detail", "Value", "Tag"])
        self._rows: list[QTreeWidgetItem] = []
        for title, rows in sections.items():
            heading = QTreeWidgetItem(self.tree, [title])
            font = heading.font(0)
            font.setBold(True)
            heading.setFont(0, font)
            self._rows += [QTreeWidgetItem(heading, list(each)) for each in rows]
        self.tree.expandAll()
        has_tags, header = len(sections) > 1, self.tree.header()
        self.tree.setColumnHidden(2, not has_tags)
        self.search.setVisible(has_tags)
        header.setStretchLastSection(False)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(0, 290 if has_tags else 130)
        self.search.textChanged.connect(self._filter)
        self.setLayout(column(self.search, self.tree, self.buttons()))
        self.resize(*((820, 580) if has_tags else (600, 260)))

    def _filter(self, text: str) -> None:
        for item in self._rows:
            said = " ".join(map(item.text, range(item.columnCount())))
            item.setHidden(text.strip().casefold() not in said.casefold())


def show_details(session: Session, parent: QWidget) -> None:
    image, record = session.image, session.record
    if image is None or record is None:
        session.message.emit("Open an image first.")
        return
    scale = "None, so lengths are in pixels"
    if mm := session.mm_per_pixel:
        source = "set by hand" if record.calibration == RULER else "from DICOM"
        sides = " x ".join(dict.fromkeys(f"{each:.4g}" for each in mm))
        scale = f"{sides} mm a pixel, {source}"
    own = [
        ("Frame" if record.clip else "File", record.name),
        ("Size", "{} x {} pixels".format(*image.size)),
        ("Scale", scale),
        ("Patient", record.patient or image.source.picture.patient or "Not known"),
    ]

    def show(details: list["Detail"]) -> None:
        sections: Sections = {"Image": own}
        if main := [(each.name, each.value, each.tag) for each in details if each.is_main]:
            sections["Patient and device"] = main
        if details:
            sections["All DICOM tags"] = [
                ("    " * each.depth + each.name, each.value, each.tag) for each in details
            ]
        DetailsDialog(sections, parent).open()

    path = session.review.folder / (record.clip or record.name)
    session.worker.submit(partial(_read, path), show, partial(tell, parent), key="details")


def _read(path: Path) -> list["Detail"]:
    if not is_dicom_file(path):
        return []
    from lesionlab.core.io.dicom_details import read_details  # pydicom is slow to import

    return read_details(path)
