"""What is shown while no folder is open."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFileDialog, QListWidget, QWidget

from lesionlab.app.gui.preferences import recent_folders
from lesionlab.app.gui.style.widgets import button, column, named, row, text_label
from lesionlab.core.io.html import DISCLAIMER

INVITATION = "Drop a folder of endoscopy or dermoscopy images here. They stay on this computer."


class Welcome(QWidget):
    chosen = Signal(object)
    demo_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        title = text_label("LesionLab", bold=True)
        font = title.font()
        font.setPointSizeF(font.pointSizeF() * 2.6)
        title.setFont(font)
        self.message, self.recent_heading = text_label(), text_label("Recent folders", bold=True)
        self.recent = named(QListWidget(), "Recent folders")
        self.recent.setMaximumHeight(180)
        self.recent.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.recent.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for signal in (self.recent.itemClicked, self.recent.itemActivated):
            signal.connect(lambda item: self.chosen.emit(Path(item.text())))
        self.open_button = button("Open a folder…", self.browse, "folder-open")
        self.demo_button = button(
            "Try it on synthetic images", self.demo_wanted.emit, "flask-outline"
        )
        middle = QWidget(minimumWidth=520, maximumWidth=520)
        buttons = row(self.open_button, self.demo_button)
        layout = column(None, title, self.message, buttons, self.recent_heading, self.recent, None)
        layout.addWidget(text_label(DISCLAIMER))
        layout.setSpacing(14)
        middle.setLayout(layout)
        self.setLayout(row(None, middle, None))
        self.refresh()

    def browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a folder of images"):
            self.chosen.emit(Path(folder))

    def refresh(self, message: str = INVITATION) -> None:
        self.message.setText(message)
        self.recent.clear()
        self.recent.addItems(recent_folders())
        for widget in (self.recent, self.recent_heading):
            widget.setVisible(self.recent.count() > 0)
