"""What lies under the image for a clip: the buttons, the timeline, and what is going on."""

from collections.abc import Mapping

from PySide6.QtCore import QElapsedTimer, QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QToolButton, QWidget

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.clip.timeline_view import TimelineView
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.appearance import icon
from lesionlab.app.gui.style.widgets import (
    button,
    choice,
    column,
    muted_label,
    row,
    tab_focused,
    text_label,
)

SPEEDS = {"¼ speed": 0.25, "½ speed": 0.5, "Full speed": 1.0, "Double speed": 2.0}
TAP_MS = 400  # Space is held for longer, or with a drag, to pan
PROGRESS_MS = 250
FRAME_KEYS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class ClipPanel(QWidget):
    def __init__(
        self, session: Session, player: Player, canvas: Canvas, actions: Mapping[str, QAction]
    ) -> None:
        super().__init__()
        self._session, self._player = session, player
        self._play, self._shows_pause = actions["play"], False
        self._space = QElapsedTimer()
        self.timeline = TimelineView(player)
        self.position, self.summary = text_label(wrap=False), muted_label(wrap=False)
        self.activity = muted_label(wrap=False)
        for label in (self.position, self.summary):
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.speed = choice("Speed", list(SPEEDS))
        self.speed.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.speed.setCurrentText("Full speed")
        self.speed.currentTextChanged.connect(lambda text: player.set_speed(SPEEDS[text]))
        self.stop_button = button("Stop", self._stop_or_resume)
        self.summary.setMinimumHeight(self.stop_button.sizeHint().height())
        moves = [_button(actions[each]) for each in ("previous_frame", "play", "next_frame")]
        decisions = [_button(actions[e], named=True) for e in ("accept_range", "no_lesion_range")]
        above = row(*moves, self.speed, self.position, *decisions)
        below = row(self.summary, self.activity, self.stop_button)
        for each in (above, below):
            each.setSpacing(6)
        above.setStretchFactor(self.position, 1)
        below.setStretchFactor(self.summary, 1)
        below.setContentsMargins(7, 0, 0, 0)
        layout = column(above, self.timeline, below)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.setSpacing(3)
        self.setLayout(layout)
        self._progress = QTimer(self, interval=PROGRESS_MS)
        self._progress.timeout.connect(self._show_activity)
        player.changed.connect(self._refresh)
        player.moved.connect(self._show_position)
        canvas.installEventFilter(self)
        self._play.setIcon(icon("play"))
        self._refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """On the canvas, left and right step through the frames, and a tap on Space plays."""
        kind, player = event.type(), self._player
        if player.clip is None:
            return False
        if kind == QEvent.Type.MouseButtonPress:
            is_panning, is_playing = self._space.isValid(), player.playback.is_playing
            self._space.invalidate()
            if is_playing and not is_panning:  # nothing is drawn on a frame that is going by
                player.pause()
                return True
        elif isinstance(event, QKeyEvent) and kind != QEvent.Type.ShortcutOverride:
            key, is_press = Qt.Key(event.key()), kind == QEvent.Type.KeyPress
            if key in FRAME_KEYS and is_press:
                player.step(FRAME_KEYS[key])
                return True
            if key == Qt.Key.Key_Space and not event.isAutoRepeat():
                self._follow_space(is_press=is_press)
        return False

    def _follow_space(self, *, is_press: bool) -> None:
        if is_press:
            self._space.start()
            return
        if self._space.isValid() and self._space.elapsed() < TAP_MS:
            self._player.toggle()
        self._space.invalidate()

    def _stop_or_resume(self) -> None:
        if self._player.tracking.reached is None:
            self._player.scanning.toggle()
        else:
            self._player.tracking.cancel()

    def _refresh(self) -> None:
        player, item = self._player, self._session.item
        self.setVisible(self._session.clip is not None)
        if player.playback.is_playing != self._shows_pause:
            self._shows_pause = player.playback.is_playing
            self._play.setIcon(icon("pause" if self._shows_pause else "play"))
        parts = []
        if player.clip and item:
            aside = f"This video is {item.status.aside}. " if item.status.aside else ""
            count, length = player.clip.timeline.reviewed, player.clip.length
            parts.append(f"{aside}{count:,} of {length:,} frames reviewed")
        if player.marked:
            parts.append(f"range from frame {player.marked[0]:,} to {player.marked[-1]:,}")
        self.summary.setText("; ".join(parts))
        self._show_position()
        self._show_activity()

    def _show_position(self) -> None:
        clip, number = self._player.clip, self._player.number
        if clip is None:
            self.position.clear()
            return
        now, end = (
            _clock(clip.seconds(min(each, clip.length - 1))) for each in (number, clip.length)
        )
        self.position.setText(f"  {now} of {end}    Frame {number:,}")

    def _show_activity(self) -> None:
        reached, scanning = self._player.tracking.reached, self._player.scanning
        text = ""
        if reached is not None:
            text = f"Tracking, at frame {reached:,}"
            self._progress.start()
        else:
            self._progress.stop()
            if (scan := scanning.scan) and not scan.is_finished:
                doing = "is looking" if scanning.is_wanted else "has looked"
                text = f"The model {doing} through it: {scan.done * 100 // len(scan.levels)}%"
        self.activity.setText(text)
        self.stop_button.setText("Stop" if reached is not None or scanning.is_wanted else "Resume")
        self.stop_button.setVisible(bool(text))


def _button(action: QAction, *, named: bool = False) -> QToolButton:
    made = tab_focused(QToolButton(autoRaise=not named))
    made.setDefaultAction(action)
    if named:
        made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return made


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(int(10 * seconds), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
