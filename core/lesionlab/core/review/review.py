"""The rules of review. The window, the commands and `lesionlab.api` all work through this."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.editing.document import Document
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.models.library import Model
from lesionlab.core.review import model_choice
from lesionlab.core.review.adjudication import BlindedError
from lesionlab.core.review.events import (
    ConflictFound,
)
from lesionlab.core.review.open_study import OpenStudy
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.review.write_queue import Write
from lesionlab.core.states import REVIEWED, Draft, Origin, Progress, State
from lesionlab.core.study.errors import Conflict
from lesionlab.core.study.records import (
    RULER,
    TRAINING,
    Basis,
    Choice,
    ImageRecord,
    SourceImage,
)
from lesionlab.core.study.revisions import new_id


class ScaleChange(NamedTuple):
    name: str
    before: float | None
    after: float | None


class Review(OpenStudy):
    """One reader at work on one study.

    A command saves at once, and raises `Conflict` if a colleague was there first. After
    `run_in_background`, commands only queue their writes: a late change is then kept beside the
    colleague's, and `ConflictFound` is sent. Methods named `read…` or `open…` touch the disk.
    """

    def __init__(self, folder: Path, reader: str | None = None, *, unblinded: bool = False) -> None:
        super().__init__(folder, reader, unblinded=unblinded)
        self._seen_together: Sequence[ImageRecord] = ()
        self._accepted_together: dict[str, Basis] = {}

    # Masks

    def gets_help(self, name: str) -> bool:
        """Whether the protocol lets any model outline anything in it."""
        return self._study.settings.protocol_for(name).drafts

    def may_draft(self, record: ImageRecord, model: Model) -> bool:
        name = record.name
        if not self.gets_help(name) or record.readings:
            return False
        if not self._study.settings.protocol_for(name).is_blinded:
            return True
        # A model that was tuned on the image would hand a reader someone else's outline.
        return self.is_blinded and (model.is_bundled or record.split != TRAINING)

    def offer_draft(
        self, image: WorkingImage, draft: Draft, mask: Mask | None = None, *, again: bool = False
    ) -> bool:
        """Shows and stores it, unless a person has been there.

        Only with `again` does it replace an earlier draft by the same model.
        """
        document, earlier = image.document, image.document.draft
        is_new = earlier is None or earlier.model_id != draft.model_id
        is_changed = again and earlier is not None and not draft.is_like(earlier)
        if not self.gets_help(image.name):
            return False
        if not ((is_new or is_changed) and document.offer_draft(draft, mask)):
            return False
        source = image.source
        if source.clip:
            return True

        def save() -> None:
            self._study.save_draft(source, draft)
            self._unsaved_drafts.discard(source.name)

        self._unsaved_drafts.add(source.name)
        self.writes.submit(Write(save, source.name, is_work=False))
        return True

    def save_draft(self, source: SourceImage, draft: Draft) -> None:
        """At once, for an image that is not open."""
        self._study.save_draft(source, draft)
        self.announce_changes()

    def edit(self, image: WorkingImage, edit: Callable[[Document], bool]) -> bool:
        """Every change to a mask or its state passes here. Returns whether there was one."""
        document, name = image.document, image.name
        document.fields, before = self.setup.fields, (document.status, document.outline_changes)
        if not edit(document):
            return False
        is_same = before == (document.status, document.outline_changes)
        keeps_credit = (
            is_same and document.status.state in REVIEWED and len(image.basis.mask_ids) < 2
        )
        annotation = replace(image.snapshot(), keeps_credit=keeps_credit)

        def save() -> None:
            if annotation.status.progress != Progress.EDITED:
                self._study.look_for_relatives(name)
            if self._study.save(annotation, refuse_conflict=not self.writes.is_queued):
                self._send(ConflictFound(name))

        shown = {"status": annotation.status} | ({} if keeps_credit else {"reviewer": self.reader})
        self._write(Write(save, name, shown), key=(name, image.visit))
        if annotation.status.progress != Progress.EDITED or not annotation.mask.any():
            image.visit = new_id()  # what follows a decision is a version of its own
        return True

    def accept_many(self, seen: Sequence[ImageRecord], *, as_empty: bool = False) -> None:
        """Accepts each draft, or records no lesion, only if it is still the one that was seen."""
        accepted: dict[str, Basis] = {}
        self._accepted_together = accepted

        def accept(record: ImageRecord) -> None:
            image = self.open_image(record.name, SIZE_ONLY)
            if self._study.record(record.name).mask_version != record.mask_version:
                raise Conflict(f"{record.name} has changed since it was shown, so it is left.")
            image.document.fields = self.setup.fields
            (Document.mark_no_lesion if as_empty else Document.accept)(image.document)
            self._study.save(image.snapshot(), refuse_conflict=True)
            accepted[record.name] = image.basis

        for record in seen:
            status = record.status._replace(
                progress=Progress.NO_LESION if as_empty else Progress.ACCEPTED
            )
            self._write(Write(partial(accept, record), record.name, {"status": status}))
        self._seen_together = seen

    def take_back_many(self) -> None:
        """Undoes `accept_many`, but for images that have been changed since."""
        accepted, seen = self._accepted_together, self._seen_together
        self._seen_together = ()

        def take_back(record: ImageRecord) -> None:
            image = self.open_image(record.name, SIZE_ONLY)
            if image.basis == accepted.get(record.name):
                if image.document.status.progress == Progress.NO_LESION:
                    self._put_back(image, record)
                image.document.end_gesture(record.status)
                self._study.save(image.snapshot(), refuse_conflict=True)

        for record in seen:
            self._write(Write(partial(take_back, record), record.name))

    def _put_back(self, image: WorkingImage, record: ImageRecord) -> None:
        """The outline that the record had."""
        if record.origin == Origin.IMPORTED and record.mask_id:
            image.restore(*self.read_version_with_lesions(record.mask_id), Origin.IMPORTED)
        elif image.document.draft:
            image.document.back_to_draft()

    def toggle_aside_unread(self, record: ImageRecord, state: State) -> None:
        """Flags or excludes a clip, or an image whose file will not open, or takes that back."""
        status = record.status._replace(aside=None if record.status.aside == state else state)
        save = partial(self._study.set_aside, record.name, status.aside, record.status.aside)
        self._write(Write(save, record.name, {"status": status}))

    # Conflicts

    def choices(self, name: str) -> dict[str, list[Choice]]:
        return self._study.choices(name)

    def settle(self, name: str, chosen: Choice, among: Sequence[Choice]) -> None:
        settle = partial(self._study.settle, name, chosen.id, [each.id for each in among])
        self._write(Write(settle, name))

    def include_rivals(self, image: WorkingImage) -> None:
        """The next save then replaces every side of the image's conflict."""
        image.basis = self._study.basis(image.name, with_rivals=True)

    # Facts about images

    def set_note(self, name: str, note: str, seen: str) -> None:
        """`seen` is the note that was shown when the typing began."""
        save = partial(self._study.set_note, name, note, seen)
        self._write(Write(save, name, {"note": note}), key=(name, "note"))

    def set_scales(self, changes: Iterable[ScaleChange]) -> None:
        for name, before, after in changes:
            shown = {"mm_per_pixel": (after, after), "calibration": RULER} if after else {}
            self._write(Write(partial(self._study.set_scale, name, after, before), name, shown))

    def read_unscaled(
        self, names: Sequence[str], size: tuple[int, int], advance: Callable[[int, int], None]
    ) -> list[str]:
        """Those that can share a ruler's scale: of its image's size, and with none of their own."""
        return self._study.unscaled(names, size, advance)

    def add_time(self, image: WorkingImage, seconds: float) -> None:
        add = partial(self._study.add_time, image.source, seconds)
        self.writes.submit(Write(add, image.name, is_work=False))

    # The model

    def chosen_model(self) -> model_choice.ModelChoice:
        return model_choice.chosen_model(self._study)

    def take_model_upgrade(self, records: list[ImageRecord]) -> str | None:
        return model_choice.take_upgrade(self._study, records)

    def choose_model(self, model: Model, earlier_id: str) -> None:
        chosen = {model_choice.EARLIER_MODEL: earlier_id, model_choice.MODEL: model.manifest.id}
        for key, value in chosen.items():
            self._write(Write(partial(self._study.settings.set, key, value)), key=key)

    @property
    def is_learning(self) -> bool:
        return self._study.settings.get(model_choice.LEARNING) != "off"

    def set_learning(self, is_on: bool) -> None:
        value = "on" if is_on else "off"
        self._write(Write(partial(self._study.settings.set, model_choice.LEARNING, value)))

    def has_report(self, model: Model) -> bool:
        return self._study.report_path(model.manifest.id).exists()

    def read_report(self, model: Model) -> str:
        if self.is_blinded:
            raise BlindedError
        return self._study.report_path(model.manifest.id).read_text("utf-8")
