"""The clip on screen: where it stands, the chosen range, and the commands of the Video menu."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.clip.playback import Playback, PlayedFrame
from lesionlab.app.gui.clip.read_ahead import ReadAhead
from lesionlab.app.gui.clip.scan_job import ScanJob
from lesionlab.app.gui.clip.tracking_job import TrackingJob
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import confirm
from lesionlab.core.errors import LesionLabError
from lesionlab.core.plurals import counted
from lesionlab.core.review.clip_review import ClipReview, Decided
from lesionlab.core.review.clip_scan import ClipScan
from lesionlab.core.study.timeline import Mark

MARGIN_SECONDS = 1


class Player(QObject):
    changed = Signal()  # anything that the timeline shows
    moved = Signal()  # only the frame on screen
    wants_shown = Signal(object, object)  # an image or a message, in place of the session's
    _counted = Signal(str, int)

    def __init__(self, session: Session, assistant: Assistant, canvas: Canvas) -> None:
        super().__init__(session)
        self._session, self._assistant, self._canvas = session, assistant, canvas
        self.clip: ClipReview | None = None  # once it is open
        self.number, self.speed = 0, 1.0
        self.marked: range | None = None
        self._just_tracked: range | None = None  # what Space plays, until the user moves
        self._wanted: str | None = None
        self._is_behind = False  # the session is still reading a frame that has been passed
        self._again: Callable[[], int | None] = lambda: None  # where the last key would lead next
        self._opener, self._read_ahead = WorkerThread(self), ReadAhead(self._jump_targets, self)
        self.tracking = TrackingJob(session, assistant, self)
        self.scanning = ScanJob(assistant.inference, self)
        self.playback = Playback(session.review, self.tracking.is_coming, self)
        session.likely_frames, session.undo_range = self._likely_frames, self._undo
        session.shown.connect(self._follow)
        session.leaving.connect(self._leaving)
        session.changed.connect(self._edited)
        session.record_changed.connect(self.changed)
        session.frame_decided.connect(self._track_if_allowed)
        session.changing_viewpoint.connect(self._forget)
        assistant.model_changed.connect(self._start_scan)
        self.playback.showing.connect(self._show_played)
        self.playback.ended.connect(self.pause)
        self.tracking.changed.connect(self._share_processor)
        self.tracking.finished.connect(self._tracked)
        self.scanning.changed.connect(self.changed)
        self.scanning.finished.connect(self._share_processor)
        self.scanning.failed.connect(session.message)
        self._counted.connect(self._show_count)

    @property
    def gets_help(self) -> bool:
        item = self._session.item
        return bool(
            self.clip and item and self._session.review.may_draft(item, self._assistant.model)
        )

    def stop(self) -> None:
        """Before the assistant stops."""
        self._wanted = None
        for part in (self.playback, self.tracking, self._read_ahead, self._opener):
            part.stop()

    def save(self) -> None:
        """After it has."""
        with suppress(LesionLabError):  # a scan can be made again
            self.scanning.save()

    # Moving

    def go_to(self, number: int) -> None:
        if self.clip:
            session = self._session
            self.number, self._just_tracked = min(max(number, 0), self.clip.length - 1), None
            self._halt()
            # Dragging would show nothing, if each move gave up the frame that is being read.
            is_reading = not (session.image or session.is_held or session.problem)
            self._is_behind = is_reading and self.number != session.frame
            if not self._is_behind:
                session.show_frame(self.number)
            self.moved.emit()

    def step(self, frames: int) -> None:
        self.go_to(self.number + frames)

    def skip(self, seconds: float) -> None:
        if self.clip:
            frames = round(seconds * self.clip.frame_rate)
            self._again = lambda: self.number + frames
            self.step(frames)

    def jump(self, targets: Sequence[int], direction: int, what: str) -> None:
        if (target := self._beside(targets, direction)) is not None:
            self._again = partial(self._beside, targets, direction)
            self.go_to(target)
        else:
            way = "after" if direction > 0 else "before"
            self._session.message.emit(f"There is no {what} {way} this frame.")

    def lesion_frames(self) -> Sequence[int]:
        return self.scanning.scan.sightings() if self.scanning.scan else []

    def unsure_frames(self) -> Sequence[int]:
        return self.clip.unsure_frames() if self.clip else []

    def reviewed_frames(self) -> Sequence[int]:
        return self.clip.reviewed_frames() if self.clip else []

    def unreviewed_frames(self) -> Sequence[int]:
        return self.clip.unreviewed_frames() if self.clip else []

    # Playing

    def toggle(self) -> None:
        if self.playback.is_playing:
            self.pause()
        elif self.clip:
            frames = self.marked or range(self.clip.length)
            if self.number in frames[:-1]:
                frames = range(self.number + 1, frames.stop)
            frames, self._just_tracked = self._just_tracked or frames, None
            self._is_behind = False
            self._session.hold_frame()
            self.playback.play(self.clip, frames, self.speed)
            self._share_processor()

    def pause(self) -> None:
        if self.playback.is_playing:
            self.go_to(self.number)

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        if self.playback.is_playing:
            self.pause()
            self.toggle()

    # Ranges

    def mark(self, frames: range | None) -> None:
        self.marked, self._just_tracked = frames, None
        self.changed.emit()

    def mark_start(self) -> None:
        if self.clip:
            end = self.marked.stop if self.marked else 0
            self.mark(range(self.number, end if end > self.number else self.clip.length))

    def mark_end(self) -> None:
        start = self.marked.start if self.marked else 0
        self.mark(range(start if start <= self.number else 0, self.number + 1))

    def chosen(self) -> range:
        """The marked range, or else what has been played around this frame."""
        assert self.clip
        return self.marked or self.clip.played_around(self.number)

    def accept_range(self) -> None:
        self._decide(ClipReview.accept, "Accepted {}.")

    def mark_no_lesion(self) -> None:
        def after_asking(clip: ClipReview, frames: range) -> Decided | None:
            doubts = clip.doubts_about_no_lesion(frames)
            if doubts and not confirm(self._canvas, " ".join(doubts), "Mark as no lesion"):
                return None
            return clip.mark_no_lesion(frames)

        self._decide(after_asking, "Marked {} as having no lesion.")

    def reopen_range(self) -> None:
        self._decide(ClipReview.reopen, "Reopened {}.")

    def track(self) -> None:
        if self.clip and self.gets_help:
            self.pause()
            self.tracking.start(self.clip, self.number)

    # What happens by itself

    def _follow(self) -> None:
        name = self._session.clip
        if name != self._wanted:
            self._halt()
            self._wanted = name
            self.clip = self.marked = self._just_tracked = None
            self._is_behind = False
            self.scanning.use(None)
            if name:
                self.wants_shown.emit(None, "Opening…")
                read = partial(self._session.review.open_clip, name, partial(self._counting, name))
                failed = partial(self._session.fail_clip, name)
                self._opener.submit(read, self._opened, failed, key="open")
            self.changed.emit()
        elif not self._session.is_held and self.playback.is_playing:
            self._halt()
        if self._is_behind:
            QTimer.singleShot(0, self, self._catch_up)  # once the canvas has this frame
        elif not self.playback.is_playing:
            self.number = self._session.frame
            self.moved.emit()
        self._share_processor()

    def _catch_up(self) -> None:
        if self._is_behind:
            self._is_behind = False
            self._session.show_frame(self.number)

    def _counting(self, name: str, count: int) -> None:
        if name != self._wanted:
            raise LesionLabError("Cancelled.")
        self._counted.emit(name, count)

    def _show_count(self, name: str, count: int) -> None:
        if name == self._wanted and self.clip is None:
            self.wants_shown.emit(None, f"Counting the frames: {count:,}…")

    def _opened(self, clip: ClipReview) -> None:
        if clip.name == self._wanted:
            self.clip = clip
            self._start_scan()
            self.go_to(self.number)
            self.changed.emit()

    def _forget(self) -> None:
        """Nothing of one reader's may be shown to the next, or saved as theirs."""
        self._halt()
        self.tracking.cancel()
        self._wanted = self.clip = None
        self._is_behind = False
        self.changed.emit()

    def _start_scan(self) -> None:
        model_id = self._assistant.model.manifest.id
        self.scanning.use(ClipScan(self.clip, model_id) if self.clip and self.gets_help else None)

    def _share_processor(self) -> None:
        is_busy = self.playback.is_playing or self.tracking.reached is not None
        self.scanning.hold(is_busy)
        self._read_ahead.renew(None if is_busy or not self._session.image else self.clip)

    def _halt(self) -> None:
        if self.playback.is_playing:
            self.playback.pause()
            self._share_processor()

    def _likely_frames(self) -> list[int]:
        """To have open: this one and its neighbours."""
        if self.clip is None or self.clip.name != self._session.clip:
            return []
        return self._in_clip(self._session.frame + each for each in (0, 1, -1, 2))

    def _jump_targets(self) -> list[int]:
        kinds = self.lesion_frames, self.unsure_frames, self.reviewed_frames, self.unreviewed_frames
        every = [each() for each in kinds]
        jumps = (self._beside(frames, direction) for direction in (1, -1) for frames in every)
        return self._in_clip([self._again(), *jumps])

    def _in_clip(self, numbers: Iterable[int | None]) -> list[int]:
        length = self.clip.length if self.clip else 0
        return [each for each in numbers if each is not None and 0 <= each < length]

    def _beside(self, frames: Sequence[int], direction: int) -> int | None:
        ahead = (each for each in frames[::direction] if (each - self.number) * direction > 0)
        return next(ahead, None)

    def _show_played(self, frame: PlayedFrame) -> None:
        self.number = frame.number
        self.wants_shown.emit(frame.image, None)
        self._canvas.show_badges(frame.badges, None)
        self._canvas.repaint()
        self._note_played(frame.number, frame.image)
        self._session.note_activity()
        self.moved.emit()

    def _leaving(self) -> None:
        if image := self._session.image:
            self._note_played(self._session.frame, image)

    def _note_played(self, number: int, image: OpenImage) -> None:
        if self.clip and image.has_been_painted and self.clip.name == self._session.clip:
            self.clip.note_played(number, image.working.basis.span_id)

    def _edited(self) -> None:
        if self.clip:
            self.clip.forget_undo()

    def _track_if_allowed(self) -> None:
        if self.gets_help:
            self.track()

    def _tracked(self, clip: ClipReview, start: int, frames: list[int]) -> None:
        if not frames:
            return
        timeline = clip.timeline
        seen = [each for each in frames if timeline.marks[each] == Mark.TRACKED]
        if clip is self.clip and self.number == start and seen and not self.marked:
            margin = round(MARGIN_SECONDS * clip.frame_rate)  # to see it come and go
            first, last = max(min(seen) - margin, min(frames)), min(max(seen) + margin, max(frames))
            self._just_tracked = range(min(first, start), max(last, start) + 1)
        said = [f"Tracked {counted(len(frames), 'frame')}."]
        if unsure := int(np.count_nonzero(timeline.unsure[frames])):
            said.append(f"Shift+PgDown goes to the {unsure:,} in doubt.")
        self._session.message.emit(" ".join([*said, "Space plays, and Shift+Enter then accepts."]))

    def _decide(self, decision: Callable[[ClipReview, range], Decided | None], done: str) -> None:
        session, clip = self._session, self.clip
        if clip is None:
            return
        self.pause()
        session.leaving.emit()
        if not session.flush():  # what is decided must be what the timeline shows
            return
        try:
            decided = decision(clip, self.chosen())
        except LesionLabError as error:
            session.refuse(error)
            return
        if decided is None:
            return
        session.range_decided()
        self.mark(None)
        said = [done.format(counted(decided.frames, "frame"))]
        if decided.untracked:
            said.append(f"Left {decided.untracked:,} that are not tracked.")
        if decided.kept:
            said.append(f"Kept {decided.kept:,} that have their own outline or decision.")
        if clip.timeline.reviewed == clip.length:
            said.append("The whole video is reviewed.")
        session.message.emit(" ".join([*said, "Ctrl+Z takes it back."]))

    def _undo(self) -> bool:
        if not (self.clip and self.clip.undo()):
            return False
        self._session.message.emit("The decision on the range is taken back.")
        return True
