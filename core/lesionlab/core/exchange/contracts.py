"""What every format is handed to write, and what every format hands back when read."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.outlines import Lesion, without_holes
from lesionlab.core.study.records import ImageRecord, Version


@dataclass(frozen=True)
class ExportedImage:
    """One image to export. Names and pixels are already stripped as the user asked."""

    record: ImageRecord
    stem: str
    picture: Picture
    mask: Mask
    history: list[Version]
    original: Path | None  # None where the source file itself may not be shown or referred to
    is_copyable: bool


@dataclass
class ExportContext:
    folder: Path
    items: Iterable[ExportedImage]
    labels: dict[int, str]
    with_images: bool
    losses: Counter[str] = field(default_factory=Counter)

    def place(self, name: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_image(self, item: ExportedImage, prefix: str) -> str:
        """The file itself where that is safe, else its pixels as PNG. Returns its name."""
        if item.original and item.is_copyable:
            name = item.stem + item.original.suffix
            shutil.copyfile(item.original, self.place(prefix + name))
        else:
            name = item.stem + ".png"
            self.place(prefix + name).write_bytes(encode(item.picture.pixels, ".png"))
        return name

    def ring_of(self, lesion: Lesion) -> Floats:
        """For formats that hold only an outer ring."""
        if int(without_holes(lesion.inside).sum()) > lesion.area:
            self.losses["lesions had their holes filled, as a polygon cannot hold one"] += 1
        return lesion.outer_ring()


@dataclass(frozen=True)
class ImportTarget:
    """An empty mask of the paired image's size, for a reader to fill."""

    mask: Mask
    label_named: Callable[[str], int]


@dataclass(frozen=True)
class ImportedMask:
    """A mask found in another tool's files."""

    name: str  # paired like a mask file's name, so its last suffix is dropped
    draw: Callable[[ImportTarget], None]
