"""Studies, for scripts. It is the window's own review, without a window."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lesionlab.api.models import PathLike
from lesionlab.core import states
from lesionlab.core.editing.document import Document, EmptyMaskError, Patch
from lesionlab.core.errors import LesionLabError, concerning
from lesionlab.core.exchange.exporting import ExportOptions
from lesionlab.core.fields import Scope, Value, by_name, field_named
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.io.masks import check_fits
from lesionlab.core.masks.objects import inside_of
from lesionlab.core.review.drafter import Drafter
from lesionlab.core.review.review import Review
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.states import State
from lesionlab.core.study.errors import Conflict
from lesionlab.core.study.records import ImageRecord
from lesionlab.core.study.revisions import Kind

MAX_SHOWN = 500


@dataclass(frozen=True)
class Draft:
    """What the window would show: a person's or an imported mask, or else the model's."""

    mask: NDArray[np.uint8]
    model_name: str | None
    confidence: float | None
    lesion_probability: float | None
    learned_from: int = 0  # how many decisions it follows


@dataclass(frozen=True)
class Version:
    """A saved mask."""

    mask: NDArray[np.uint8]
    state: State
    reader: str
    time: str  # ISO 8601, in UTC


class Study:
    """Made by `open_study`. Each decision is on the disk when its call returns."""

    def __init__(self, review: Review) -> None:
        self._review = review
        # What this reader has been shown of each image. A decision may replace only that.
        self._seen = {record.name: _view_of(record) for record in review.image_records()}
        self._known_conflicts: dict[str, object] = {}
        # The latest drafts given, with their file's digest. A colleague may draft them anew.
        self._shown: dict[str, tuple[str | None, states.Draft]] = {}
        self._drafter, self._is_closed = Drafter(review), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Backs up what has been decided."""
        if not self._is_closed:
            self._is_closed = True
            self._review.close_clips()
            try:
                self._review.transfers.back_up()
            except LesionLabError as error:
                warnings.warn(f"No backup was made. {error}", stacklevel=2)

    def names(self) -> list[str]:
        """The images' paths inside the folder, with slashes, in the window's order."""
        self._review.scan()
        return self._review.names()

    def labels(self) -> dict[int, str]:
        """What each value in a mask stands for."""
        self._review.refresh()
        return dict(self._review.labels)

    @property
    def learning(self) -> bool:
        """Whether drafts follow the latest decisions. The window has the same switch."""
        self._review.refresh()
        return self._review.is_learning

    @learning.setter
    def learning(self, is_on: bool) -> None:
        self._review.set_learning(is_on)

    def state(self, name: str) -> State:
        return self._record(name).state

    def conflicts(self) -> list[str]:
        """The images on which people differ."""
        self._review.refresh()
        return [
            record.name
            for record in self._review.image_records()
            if record.conflicts or record.is_undecided
        ]

    def draft(self, name: str) -> Draft:
        """Runs the study's model if no person has worked on the image."""
        self._seen[name] = _view_of(self._record(name))
        self._shown.pop(name, None)
        image = self._open(name, drafted=True, again=True)
        document = image.document
        if document.draft is None:
            return Draft(document.mask, None, None, None)
        draft = document.draft
        self._shown[name] = image.source.sighting.content, draft
        if len(self._shown) > MAX_SHOWN:
            del self._shown[next(iter(self._shown))]
        confidence, probability = draft.prediction.confidence, draft.prediction.lesion_probability
        return Draft(document.mask, draft.model_name, confidence, probability, draft.learned_from)

    def mask(self, name: str) -> NDArray[np.uint8] | None:
        """The study's answer: None unless the image is reviewed, and empty for no lesion."""
        record = self._record(name)
        self._seen[name] = _view_of(record)
        if record.is_reviewed and record.mask_id:
            return self._review.read_version(record.mask_id)
        return None

    def history(self, name: str) -> list[Version]:
        """Every mask that has been saved for the image, oldest first, with all that conflict."""
        self._seen[name] = self._known_conflicts[name] = _view_of(self._record(name))
        return [
            Version(self._review.read_version(each.id), each.state, each.reviewer, each.created)
            for each in self._review.history(name)
            if each.origin and not each.of_earlier_file
        ]

    def fields(self, name: str, lesion: int | None = None) -> dict[str, Value]:
        """The values of the image's own fields, or of one lesion's, by the fields' names."""
        self._seen[name] = _view_of(self._record(name))
        document = self._open(name, drafted=False).document
        own = [each.fields for each in document.lesions if each.number == lesion]
        if lesion is not None and not own:
            raise LesionLabError(f"{name} has no lesion {lesion}.")
        return by_name(self._review.setup.fields, own[0] if own else document.findings.fields)

    def lesions(self, name: str) -> dict[int, NDArray[np.bool_]]:
        """Where each lesion is, by the number that the window and the tables give it."""
        self._seen[name] = _view_of(self._record(name))
        document = self._open(name, drafted=False).document
        whole = Patch.whole(document.mask).box
        return {each.number: inside_of(each.region, whole) > 0 for each in document.lesions}

    def fill(
        self, name: str, values: Mapping[str, Value | None], lesion: int | None = None
    ) -> None:
        """Sets fields by their names; None empties one. May raise `Conflict`."""
        self._decide(name, lambda document: self._fill(document, values, lesion), drafted=False)

    def accept(
        self,
        name: str,
        mask: NDArray[Any] | None = None,
        *,
        fields: Mapping[str, Value] | None = None,
    ) -> None:
        """Accepts the draft, or `mask` in its place, with any `fields`. May raise `Conflict`."""

        def accept(document: Document) -> bool:
            is_changed = False
            if mask is not None:
                values = self._as_labels(np.asarray(mask), document.mask)
                is_changed = document.apply(Patch.whole(values))
            is_changed |= self._fill(document, fields or {}, None)
            return document.accept() or is_changed

        try:
            self._decide(name, accept, drafted=mask is None)
        except EmptyMaskError:
            raise LesionLabError(f"The mask of {name} is empty. Call no_lesion for that.") from None

    def no_lesion(self, name: str) -> None:
        """May raise `Conflict`."""
        self._decide(name, Document.mark_no_lesion, drafted=False)

    def export(
        self,
        format_name: str,
        output: PathLike,
        *,
        unreviewed: bool = False,
        images: bool = False,
        anonymise: bool = False,
        overwrite: bool = False,
        reader: str | None = None,
    ) -> list[str]:
        """As `lesionlab export` does. Returns the lines that it prints."""
        options = ExportOptions(
            format_name, Path(output), unreviewed, images, anonymise, overwrite, reader
        )
        self._review.refresh()
        result = self._review.transfers.export(options, lambda *_: None)
        if result.failures:
            raise LesionLabError("\n".join(result.lines))
        return result.lines

    @cached_property
    def _predictor(self) -> Predictor:
        choice = self._review.chosen_model()
        if choice.is_absent:
            warnings.warn(
                "This study's model is not on this computer, so the default is used.", stacklevel=2
            )
        return Predictor.start(choice.model)

    def _record(self, name: str) -> ImageRecord:
        self._review.refresh(name)
        if self._review.record(name) is None:
            self._review.scan()
        if (record := self._review.record(name)) and not record.is_clip:
            return record
        raise LesionLabError(f"The study has no image {name!r}. Its names() lists those it has.")

    def _open(self, name: str, *, drafted: bool, again: bool = False) -> WorkingImage:
        with concerning(name):
            image = self._review.open_image(name, SIZE_ONLY)
            content, shown = self._shown.get(name, (None, None))
            if (
                drafted
                and shown
                and self._may_draft(name)
                and content == image.source.sighting.content
            ):
                image.document.offer_draft(shown)
            elif drafted and image.document.status.is_open_to_drafts and self._may_draft(name):
                self._draft(image, again)
        return image

    def _may_draft(self, name: str) -> bool:
        review = self._review
        return review.gets_help(name) and review.may_draft(
            self._record(name), self._predictor.model
        )

    def _draft(self, image: WorkingImage, again: bool) -> None:
        predictor, drafter, stored = self._predictor, self._drafter, image.document.draft
        if stored and stored.model_id != predictor.model.manifest.id:
            stored = None
        if stored and not again:
            return
        drafter.catch_up(predictor)
        if stored is None or stored.learned_from or drafter.learner.is_ahead:
            source = self._review.read_source(image.name)
            if self._review.is_learning:
                drafter.see(source, predictor)  # its decision is likely to follow
            self._review.offer_draft(image, drafter.draft(source, predictor), again=True)

    def _decide(self, name: str, decision: Callable[[Document], bool], *, drafted: bool) -> None:
        self._record(name)
        image = self._open(name, drafted=drafted)
        has_rivals = Kind.MASK in self._record(name).conflicts
        if has_rivals:
            self._review.include_rivals(image)
        record = self._record(name)
        now = _view_of(record)
        if now != self._seen.get(name, _view_of(ImageRecord(name))):
            raise Conflict(
                f"{name} has been changed by {record.reviewer or 'someone else'}, and that work "
                "is kept. Look at it with draft() or mask() before you replace it."
            )
        if has_rivals and self._known_conflicts.get(name) != now:
            self._known_conflicts[name] = now
            del self._seen[name]
            raise Conflict(f"People's masks for {name} conflict. See them with history() first.")
        self._review.edit(image, lambda document: decision(document) or has_rivals)
        self._seen[name] = _view_of(self._review.record(name) or record)
        self._shown.pop(name, None)

    def _fill(
        self, document: Document, values: Mapping[str, Value | None], lesion: int | None
    ) -> bool:
        is_changed = False
        for key, value in values.items():
            if (field := field_named(document.fields, key)) is None:
                raise LesionLabError(f"The study has no field {key!r}.")
            if field.scope == Scope.LESION and lesion is None:
                if len(document.lesions) != 1:
                    raise LesionLabError(f"Say which lesion {field.name} is for, with fill().")
                lesion = document.lesions[0].number
            parsed = None if value is None else field.parse(str(value))
            is_changed |= document.set_value(field, parsed, lesion)
        return is_changed

    def _as_labels(self, mask: NDArray[Any], like: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if mask.ndim != 2 or mask.dtype.kind not in "biuf":
            raise LesionLabError(f"A mask must be a 2D array of numbers, not {mask.shape}.")
        check_fits(mask, like.shape[1], like.shape[0])
        used = set(np.unique(mask).tolist()) - {0}
        if used <= self._review.labels.keys():
            return mask.astype(np.uint8)
        if used == {255}:
            return (mask > 0).view(np.uint8)
        raise LesionLabError(
            "A mask must hold 0 and 1, 0 and 255, or the values of the study's labels(). "
            f"This one has {min(used - self._review.labels.keys())}."
        )


def open_study(folder: PathLike, reader: str | None = None, *, adjudicate: bool = False) -> Study:
    """`reader` is recorded with each decision. By default it is the name given in the window.

    Under a protocol they see only their own readings. To `adjudicate` is to see everyone's, and
    to decide the final answers.
    """
    review = Review(Path(folder), reader)
    for message in review.sync():
        warnings.warn(message, stacklevel=2)
    if adjudicate:
        review.set_unblinded(True)
    return Study(review)


def _view_of(record: ImageRecord) -> object:
    return record.mask_id, record.rival_ids, record.status.aside, record.fields
