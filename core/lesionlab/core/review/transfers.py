"""Commands on a whole study. Each may take long, so the window runs it on a worker."""

import dataclasses
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.picture import Picture
from lesionlab.core.plurals import counted
from lesionlab.core.review.adjudication import BlindedError
from lesionlab.core.review.field_table import Filled, fill_from_table
from lesionlab.core.study import merging, readings, upkeep
from lesionlab.core.study.lanes import lane_of_reader
from lesionlab.core.study.patients import import_patients
from lesionlab.core.study.study import Study

if TYPE_CHECKING:  # the formats are imported when first wanted, so that the window starts fast
    from lesionlab.core.exchange.exporting import Exported, ExportOptions
    from lesionlab.core.exchange.importing import Imported, ImportOptions, Preview
    from lesionlab.core.study.store import Store

Advance = Callable[[int, int], None]


class Transfers:
    def __init__(self, study: Study) -> None:
        self._study = study

    def export(self, options: "ExportOptions", advance: Advance) -> "Exported":
        from lesionlab.core.exchange import exporting

        options = self._permitted(options)
        return exporting.export(self._for(options.reader), options, advance)

    def count_uncovered(self, options: "ExportOptions", advance: Advance) -> int:
        from lesionlab.core.exchange import exporting

        options = self._permitted(options)
        return exporting.count_uncovered(self._for(options.reader), options, advance)

    def readers(self) -> list[str]:
        """Those whose readings are kept apart, and may be exported."""
        return [] if self._study.is_blinded else list(readings.coverage(self._study).by_reader)

    def _permitted(self, options: "ExportOptions") -> "ExportOptions":
        """A blinded reader exports only their own readings."""
        study = self._study
        if not study.is_blinded:
            return options
        if options.reader and lane_of_reader(options.reader) != lane_of_reader(study.author):
            raise BlindedError
        return dataclasses.replace(options, reader=study.author)

    def preview_import(self, options: "ImportOptions", advance: Advance) -> "Preview | None":
        """None for another copy of the study."""
        from lesionlab.core.exchange import importing

        if self._copy_in(options.source)[0]:
            return None
        return importing.preview(self._for(options.reader), options, advance)

    def import_from(self, options: "ImportOptions", advance: Advance) -> "Imported":
        """Another copy of the study is merged. Anything else is read as other tools' masks."""
        from lesionlab.core.exchange import importing

        study = self._study
        theirs, has_masks = self._copy_in(options.source)
        if theirs is None:
            return importing.import_masks(self._for(options.reader), options, advance)
        if options.reader is not None:
            raise LesionLabError(
                f"{options.source} is a copy of the study, whose work has its readers' names "
                "already. Import it without a reader."
            )
        warnings = study.sync()
        merged = upkeep.merge(study, theirs)
        images = counted(merged.images, "image")
        lines = [f"Merged the work on {images} from {options.source}.", *warnings]
        if has_masks:
            lines.append("Its mask files were not read. To import them, choose them by themselves.")
        problems = {}
        if merged.conflicts:
            lines.append(
                f"{counted(merged.conflicts, 'image', 'have')} been changed in different ways. "
                "Both versions are kept: choose between them in the window, under the filter "
                "Conflicts."
            )
        if merged.without_file:
            problems[str(options.source)] = (
                f"The work on {counted(merged.without_file, 'image')} is left out, as this "
                "folder lacks the files. Copy them in, and import again."
            )
        return importing.Imported(merged.images, problems, [*lines, *problems.values()])

    def _copy_in(self, source: Path) -> tuple["Store | None", bool]:
        """The study to merge, if there is one, and whether mask files lie with it."""
        from lesionlab.core.exchange.sources import has_mask_files

        source, folder = source.resolve(), self._study.folder
        if source == folder or not merging.holds_study(source):
            return None, True
        # A folder of masks has a study too, once someone has looked at it in the window.
        theirs = merging.read_other(source)
        has_masks = theirs.own[0].place != source and has_mask_files(source)
        is_related = source.is_relative_to(folder) or folder.is_relative_to(source)
        is_for_its_masks = has_masks and (is_related or not merging.holds_work(theirs))
        return None if is_for_its_masks else theirs, has_masks

    def import_patients(self, table: Path) -> list[str]:
        return import_patients(self._study, table)

    def fill_fields(
        self, table: Path, advance: Advance, *, replace: bool = False, reader: str | None = None
    ) -> Filled:
        return fill_from_table(self._for(reader), table, advance, replaces=replace)

    def _for(self, reader: str | None) -> Study:
        if reader is None:
            return self._study
        if not reader.strip():
            raise LesionLabError("The reader's name is empty.")
        return self._study.readings_of(" ".join(reader.split()))

    def add_frame(self, clip: str, index: int, picture: Picture) -> None:
        """At once, so that picking many frames holds only one in memory."""
        self._study.add_frame(clip, index, picture)

    def back_up(self) -> None:
        upkeep.back_up(self._study)

    def erase(
        self, names: Collection[str] = (), patients: Collection[str] = (), *, missing: bool = False
    ) -> list[str]:
        """Returns a summary for the user."""
        if not (names or patients or missing):
            raise LesionLabError("Say which image or patient to erase.")
        erased = upkeep.erase(self._study, names, patients, missing)
        lines = [f"Erased {counted(len(erased.images), 'image')} from the study and its backups."]
        if left := sum(map(self._study.index.has, erased.images)):
            lines.append(f"The files of {left} are still in the folder. Delete them yourself.")
        if erased.refused_files:
            lines.append(
                f"{erased.refused_files} of the study's files belong to colleagues, or are in use. "
                "Each is cleaned when its owner next opens the folder."
            )
        return [*lines, "Earlier exports, and copies of the folder, are not changed."]
