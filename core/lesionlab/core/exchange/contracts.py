"""What every format is handed to write, and what every format hands back when read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.drawing import ImportTarget
from lesionlab.core.exchange.reader_study import ReaderStudy
from lesionlab.core.fields import Field, Value, Values, by_name
from lesionlab.core.io.names import is_about_the_name
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.objects import Findings, Lesions
from lesionlab.core.masks.outlines import Lesion, without_holes
from lesionlab.core.masks.overlay import Colours
from lesionlab.core.states import Origin
from lesionlab.core.study.records import ImageRecord, Protocol, Version

MAKER = "LesionLab"
LISTED = ".listed"  # a suffix for pairing to drop


class ImageFile(NamedTuple):
    suffix: str
    data: bytes


@dataclass(frozen=True)
class ExportedImage:
    """One image to export. Names and pixels are already stripped as the user asked."""

    record: ImageRecord
    stem: str
    picture: Picture
    mask: Mask
    history: list[Version]
    original: Path | None  # its file, or its clip's; None where that may not be referred to
    copy: ImageFile | None  # its file less the metadata, if any program reads that as we do
    fold: int  # all of a patient's images are in the same one
    findings: Findings

    @property
    def has_tracks(self) -> bool:
        """Whether a lesion's number means the same lesion in its clip's other frames."""
        return self.record.is_in_clip or self.record.origin == Origin.TRACKED

    @cached_property
    def lesions(self) -> Lesions:
        return self.findings.lesions_in(self.mask)


@dataclass
class ExportContext:
    folder: Path
    items: Iterable[ExportedImage]
    labels: dict[int, str]
    with_images: bool
    colours: Colours
    fields: list[Field]  # those that may leave; no other value may be written
    # These are for the tables and the report, and are stripped like the items.
    excluded: list[ImageRecord]
    unfinished: int
    protocol: Protocol
    experience: Callable[[str], str]  # of a reader
    read_readers: Callable[[], ReaderStudy | None]
    is_anonymous: bool
    losses: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: dict[str, str] = field(default_factory=dict)
    _placed: list[Path] = field(default_factory=list)

    def place(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self._placed.append(path)
        return path

    @contextmanager
    def writing(self, item: ExportedImage) -> Iterator[None]:
        """A fault of this one image leaves it out whole, and the rest goes on."""
        self._placed.clear()
        try:
            yield
        except (LesionLabError, OSError) as error:
            if isinstance(error, OSError) and not is_about_the_name(error):
                raise
            self.failures[item.record.name] = (
                f"Its name is too long, or cannot be used here ({error.strerror})."
                if isinstance(error, OSError)
                else str(error)
            )
            for path in self._placed:
                with suppress(OSError):
                    path.unlink()

    def write_image(self, item: ExportedImage, prefix: str) -> str:
        """The file's own compressed pixels where that is safe, else a PNG. Returns its name."""
        suffix, data = item.copy or (".png", encode(item.picture.pixels, ".png"))
        self.place(prefix + item.stem + suffix).write_bytes(data)
        return item.stem + suffix

    def rename_labels(self, safe: Callable[[str], str]) -> None:
        """For names that mean something else to the format."""
        for value, name in self.labels.items():
            if (new := safe(name)) != name:
                while new.casefold() in map(str.casefold, self.labels.values()):
                    new += "_"
                self.labels = self.labels | {value: new}
                self.notes[f"label is written as '{new}', since '{name}' would be misread"] += 1

    def attributes(self, values: Values) -> dict[str, Value]:
        return by_name(self.fields, values)

    def ring_of(self, lesion: Lesion) -> Floats:
        """For formats that hold only an outer ring."""
        if int(without_holes(lesion.inside).sum()) > lesion.area:
            self.losses["lesions had their holes filled, as a polygon cannot hold one"] += 1
        return lesion.outer_ring()


@dataclass(frozen=True)
class ImportedMask:
    """A mask found in another tool's files."""

    name: str  # paired like a mask file's name, so its last suffix is dropped
    draw: Callable[[ImportTarget], None]
    stated_name: str | None = None  # of its image, where the file holds one that differs
    is_beside_image: bool = False


@dataclass
class Source:
    """All that another tool's files hold."""

    masks: list[ImportedMask] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)  # where their order has a meaning
    images: dict[str, Path] = field(default_factory=dict)  # that came with the masks, by name
    lines: list[str] = field(default_factory=list)  # for the user


def named_after(image: str) -> str:
    """A mask's name, for a format that gives only its image's path or address."""
    return image.replace("\\", "/") + LISTED
