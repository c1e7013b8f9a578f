"""Three lines over the first image that a user ever opens, and over the first video."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.preferences import is_first_time
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import button, styled, text_label

WITH_DRAFTS = {
    "Enter": "accepts the outline, and shows the next image.",
    "Drag": "a box around the lesion if the outline is wrong.",
    "N": "records that there is no lesion.",
}
WITHOUT_DRAFTS = {
    "Drag": "around each lesion to outline it.",
    "Enter": "accepts your outline, and shows the next image.",
    "N": "records that there is no lesion.",
}
IN_VIDEO = {
    "Space": "plays the video, and pauses it.",
    "Enter": "accepts this frame, and follows its lesion.",
    "Shift+Enter": "accepts the frames that you have played.",
}
OCCASIONS = {False: "first image", True: "first video"}
MARGIN = 14


class FirstHint(QFrame):
    """It goes at the first edit or decision, since it may lie over the lesion."""

    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__(canvas)
        styled(self, "card")
        self._session, self._canvas = session, canvas
        self.setCursor(Qt.CursorShape.ArrowCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self._offered: set[str] = set()
        self._lines = [
            (styled(text_label(wrap=False), "key"), text_label(wrap=False)) for _ in WITH_DRAFTS
        ]
        self.close_button = button("Got it", self.hide)
        grid = QGridLayout(self)
        grid.setContentsMargins(14, 12, 14, 12)
        grid.setHorizontalSpacing(10)
        for place, (key, effect) in enumerate(self._lines):
            key.setAlignment(Qt.AlignmentFlag.AlignCenter)
            grid.addWidget(key, place, 0)
            grid.addWidget(effect, place, 1)
        grid.addWidget(self.close_button, 0, 2, len(self._lines), 1)
        self._shown_on: str | None = None
        self.hide()
        session.shown.connect(self._offer)
        session.changed.connect(self.hide)
        canvas.used.connect(self.hide)
        canvas.resized.connect(self._place)

    def _offer(self) -> None:
        session = self._session
        if session.is_held or session.item_name != self._shown_on:
            self.hide()
        occasion = OCCASIONS[bool(session.clip)]
        if session.image is None or occasion in self._offered:
            return
        self._offered.add(occasion)
        if (session.clip and not session.gets_help) or not is_first_time(occasion):
            return
        lines = IN_VIDEO if session.clip else WITH_DRAFTS if session.gets_help else WITHOUT_DRAFTS
        for labels, texts in zip(self._lines, lines.items(), strict=True):
            for label, text in zip(labels, texts, strict=True):
                label.setText(text)
        self._shown_on = session.item_name
        self.show()
        self._place()

    def _place(self) -> None:
        self.adjustSize()
        room = self._canvas.size() - self.size()
        self.move(room.width() // 2, room.height() - MARGIN)
