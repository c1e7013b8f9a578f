"""From several readings of an image to the study's answer. A blinded reader gets none of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from lesionlab.core.editing.document import Document, MissingFieldError
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Values
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.masks.objects import Findings
from lesionlab.core.plurals import counted
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.states import Origin, State, Status
from lesionlab.core.study import readings
from lesionlab.core.study.errors import Conflict
from lesionlab.core.study.records import Basis, ReaderWork
from lesionlab.core.study.study import Study

if TYPE_CHECKING:  # imported when first wanted, since most studies have one reader
    from lesionlab.core.agreement.comparing import Compared, Comparer
    from lesionlab.core.agreement.summary import StudyAgreement

Advance = Callable[[int, int], None]
CLOSE_DICE = 0.9


class BlindedError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("That shows other readers' work, and you are reading blinded.")


class Adjudication:
    """Whatever reads takes long, so the window runs it on a worker."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._comparer: Comparer | None = None
        self._settled: dict[str, tuple[Basis, Values]] = {}  # with the fields that it had before

    def read_readings(self, name: str) -> list[ReaderWork]:
        return self._unblinded().read_readings(name)

    def read_side_by_side(self, name: str) -> tuple[list[ReaderWork], float, list[str]]:
        """Its readings, the lowest Dice between them, and what else they differ on."""
        work = self.read_readings(name)
        compared = self._unblinded().compare(self._study.record(name), {}, work)
        return work, compared.least_dice, compared.differences(self._study.settings.fields)

    def read_agreement(self, advance: Advance) -> "StudyAgreement":
        from lesionlab.core.agreement.summary import summarise

        agreement = summarise(self._unblinded().compare_all(advance), self._study.settings.fields)
        if not agreement.overall.images:
            failed = (f"{name}: {why}" for name, why in agreement.failures.items())
            raise LesionLabError(" ".join(["No image has two finished readings yet.", *failed]))
        return agreement

    def read_worst_first(self, advance: Advance) -> list[str]:
        """The images with several readings. Other differences count before a close outline."""
        fields = self._study.settings.fields

        def closeness(image: "Compared") -> tuple[float, int]:
            differences = len(image.differences(fields))
            return min(image.least_dice, CLOSE_DICE if differences else 1), -differences

        images = self._unblinded().compare_all(advance).images
        several = (each for each in images if len(each.records) > 1)
        return [each.record.name for each in sorted(several, key=closeness)]

    def read_close(self, advance: Advance) -> list["Compared"]:
        """The untouched images whose readings are all in, and differ only in their outlines."""
        fields = self._study.settings.fields
        return [
            each
            for each in self._unblinded().compare_all(advance).images
            if len(each.records) > 1
            and each.record.state == State.UNSEEN
            and not (each.record.is_waiting or each.record.conflicts or each.differences(fields))
        ]

    def take(self, image: WorkingImage, work: Sequence[ReaderWork]) -> bool:
        """One reader's mask and fields, or the consensus of several. It can then be edited."""
        from lesionlab.core.agreement.consensus import consensus

        drawn, document = [each for each in work if each.mask is not None], image.document
        if not drawn or (mask := drawn[0].mask) is None:
            raise LesionLabError("That reading excludes the image. X does the same.")
        if mask.shape != document.mask.shape:
            raise LesionLabError("That reading was drawn on an image of another size.")
        findings, origin = (
            Findings(drawn[0].lesions, drawn[0].record.fields),
            drawn[0].record.origin,
        )
        if len(drawn) > 1:
            mask, findings = consensus(drawn, self._study.settings.fields)
            origin = origin if all(each.record.origin == origin for each in drawn) else None
        answered = {key for each in self._readers_values(image.name) for key in each}
        unanswered = {k: v for k, v in document.findings.fields.items() if k not in answered}
        values = {**unanswered, **findings.fields, **image.values_before_any_mask}
        return document.take(mask, findings._replace(fields=values), origin or Origin.PERSON)

    def settle_together(self, seen: Sequence["Compared"], advance: Advance) -> list[str]:
        """Accepts each consensus, if its readings are as they were seen. Returns a summary."""
        self._settled, left = {}, []
        for done, compared in enumerate(seen, 1):
            try:
                self._settle(compared)
            except (Conflict, MissingFieldError) as error:
                left.append(f"Left {compared.record.name}: {error}")
            advance(done, len(seen))
        return [f"Settled {counted(len(self._settled), 'image')} by consensus.", *left]

    def take_back_together(self, advance: Advance) -> list[str]:
        """Undoes `settle_together`, but for images that have been changed since."""
        count = 0
        for done, (name, (basis, values)) in enumerate(self._settled.items(), 1):
            image = self._open(name)
            if image.basis == basis:
                image.document.end_gesture(Status(), findings=Findings(fields=values))
                self._study.save(image.snapshot(), refuse_conflict=True)
                count += 1
            advance(done, len(self._settled))
        self._settled = {}
        return [f"{counted(count, 'image', 'await')} adjudication again."]

    def _settle(self, seen: "Compared") -> None:
        name = seen.record.name
        self._study.refresh(name)
        image, work = self._open(name), self.read_readings(name)
        document, before = image.document, image.document.findings.fields
        if document.status.origin or [e.record for e in work] != list(seen.records.values()):
            raise Conflict("It has changed since it was compared.")
        self.take(image, work)
        if len(document.lesions) != len(seen.lesions):
            raise Conflict("Its consensus has another number of lesions than the readings.")
        (Document.accept if document.lesions else Document.mark_no_lesion)(document)
        self._study.save(replace(image.snapshot(), in_bulk=True), refuse_conflict=True)
        self._settled[name] = image.basis, before

    def _open(self, name: str) -> WorkingImage:
        source = self._study.read_source(name, SIZE_ONLY)
        image = WorkingImage.of(source, self._study.stored(source))
        image.document.fields = self._study.settings.fields
        return image

    def _readers_values(self, name: str) -> list[Values]:
        return [each.fields for each in readings.finished_records(self._study, name).values()]

    def _unblinded(self) -> "Comparer":
        from lesionlab.core.agreement.comparing import Comparer

        if self._study.is_blinded:
            raise BlindedError
        self._comparer = self._comparer or Comparer(self._study)
        return self._comparer
