"""Smart click's boxes and clicks. They are answered in order, each on the mask that the last left.

An answer is used only if its image and mask are still what was asked about.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.app.gui.session.session import Session
from lesionlab.core.editing.clicking import Click
from lesionlab.core.editing.document import Patch
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.library import Model, is_for_another_kind

Prompt = tuple[Click | Box, int, Box | None]  # with its label, and what was on screen


class Prompts(QObject):
    marks_changed = Signal()

    def __init__(self, session: Session, model: Callable[[], Model]) -> None:
        super().__init__(session)
        self._session, self._model = session, model
        self._worker = WorkerThread(self)
        self._prompter: Prompter | None = None
        self._starting = threading.Lock()
        self._scene: tuple[object, Scene, bool] | None = None  # it belongs to the worker
        self._waiting: deque[Prompt] = deque()  # the first is being answered
        self._clicks: list[Click] = []
        self._epoch = 0  # goes up whenever the mask on screen changes other than by a prompt
        session.shown.connect(self._moved_on)
        session.changed.connect(self.mask_changed)

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting)

    @property
    def marks(self) -> list[Click | Box]:
        """The clicks that later ones will respect, and all that awaits its answer."""
        return [*self._clicks, *(prompt[0] for prompt in self._waiting)]

    def prepare(self) -> None:
        """So that the first click does not wait for the network to load."""
        self._worker.submit(self.prompter, key="prepare")

    def ask(self, prompt: Click | Box, label: int, visible: Box | None) -> None:
        if not self._session.gets_help:
            self._session.message.emit(
                "The protocol allows no help from a model. Draw with L or B."
            )
            return
        self._waiting.append((prompt, label, visible))
        self.marks_changed.emit()
        if len(self._waiting) == 1:
            self._send()

    def forget_clicks(self) -> None:
        self._clicks = []
        self.marks_changed.emit()

    def mask_changed(self) -> None:
        """Waiting prompts are dropped, and so are clicks that the change took back."""
        image, had_marks = self._session.image, bool(self.marks)
        self._epoch, self._waiting = self._epoch + 1, deque()
        self._clicks = [c for c in self._clicks if image and c.holds_in(image.document.mask)]
        if had_marks:
            self.marks_changed.emit()

    def stop(self) -> None:
        self._worker.stop()
        self._prompter = self._scene = None

    def _moved_on(self) -> None:
        self._clicks = []
        self.mask_changed()

    def _send(self) -> None:
        if image := self._session.image:
            state = image, image.document.mask.copy(), list(self._clicks), self._model()
            work = partial(self._answer, *state, self._waiting[0])
            self._worker.submit(work, partial(self._answered, self._epoch), self._failed)

    def _answered(self, epoch: int, patch: Patch) -> None:
        image = self._session.image
        if epoch != self._epoch or image is None:
            return
        if image.document.in_gesture:
            self.mask_changed()
            return
        waiting = self._waiting
        if isinstance(prompt := waiting.popleft()[0], Click):
            self._clicks.append(prompt)
        self._session.change(lambda document: document.apply(patch))
        self._waiting = waiting
        self.marks_changed.emit()
        if waiting:
            self._send()

    def _failed(self, cause: str) -> None:
        self.mask_changed()
        self._session.message.emit(cause)

    # On the worker's thread

    def prompter(self) -> Prompter:
        """Tracking's thread shares it."""
        with self._starting:
            self._prompter = self._prompter or Prompter.start()
            return self._prompter

    def _answer(
        self,
        image: OpenImage,
        mask: Mask,
        clicks: list[Click],
        model: Model,
        prompt: Prompt,
    ) -> Patch:
        if self._scene is None or self._scene[0] != (image, model.manifest.id):
            scene = Scene.of(image.source.picture, model.manifest.preprocessing)
            self._scene = (image, model.manifest.id), scene, is_for_another_kind(model)
        (gesture, label, visible), (_, scene, is_guide) = prompt, self._scene
        draft = image.document.draft
        drafted = draft.prediction if draft else None
        if isinstance(gesture, Box):
            return self.prompter().box(scene, mask, gesture, label, drafted)
        is_own = draft is not None and draft.model_id == model.manifest.id
        guide = drafted if is_guide and is_own else None
        return self.prompter().click(scene, mask, [*clicks, gesture], label, visible, guide)
