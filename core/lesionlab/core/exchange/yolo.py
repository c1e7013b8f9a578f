"""YOLO segmentation: one ring a line, in shares of the width and height."""

import re
from functools import cache, partial
from pathlib import Path

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, Source
from lesionlab.core.exchange.drawing import BOUNDING_BOX, UNNAMED, ImportTarget, Shape
from lesionlab.core.exchange.splitting import TRAIN, VALIDATION, split_name

CLASS_LISTS = ("classes.txt", "obj.names")
NOT_LABELS = re.compile(
    r"(.*/)?(classes|labels|notes|train|val|valid|test|(readme|licen[cs]e)[^/]*)\.txt",
    re.IGNORECASE,
)
BOX_VALUES = 4


def write(context: ExportContext) -> None:
    import yaml  # slow to import, and no other format needs it

    listed: dict[str, list[str]] = {TRAIN: [], VALIDATION: []}
    for item in context.items:
        with context.writing(item):
            name, lines = context.write_image(item, "images/"), []
            for lesion in (each.region for each in item.lesions):
                shares = context.ring_of(lesion).astype(float) / item.mask.shape[::-1]
                lines.append(
                    " ".join(
                        [str(lesion.label - 1), *(f"{v:.6f}" for v in shares.ravel().tolist())]
                    )
                    + "\n"
                )
            context.place(f"labels/{item.stem}.txt").write_text("".join(lines))
            listed[split_name(item.fold)].append(f"./images/{name}\n")
    for split, lines in listed.items():
        context.place(f"{split}.txt").write_text("".join(lines), "utf-8")
    names = {value - 1: name for value, name in context.labels.items()}
    settings = {split: f"{split}.txt" for split in listed}
    context.place("data.yaml").write_text(yaml.safe_dump({**settings, "names": names}))


def label_files(folder: Path, texts: list[str]) -> list[str]:
    """Of these text files. One in a folder of labels counts even if it is damaged."""
    named = [name for name in texts if not NOT_LABELS.fullmatch(name)]
    return [n for n in named if "labels" in (folder / n).parts[-3:] or _has_numbers(folder / n)]


def read(folder: Path, names: list[str]) -> Source:
    # data.yaml lies two levels above train/labels, and above labels/train.
    top = folder.absolute().parents[: 2 if "labels" in folder.absolute().parts[-2:] else 1]

    @cache
    def classes_for(place: Path) -> dict[int, str]:
        is_last = place == place.parent or place in top[-1:]
        return _class_names(place) or ({} if is_last else classes_for(place.parent))

    classes = {name: classes_for((folder / name).absolute().parent) for name in names}
    masks = [ImportedMask(name, partial(_draw, folder / name, classes[name])) for name in names]
    return Source(masks, labels=[name for _, name in sorted(classes[names[0]].items())])


def _has_numbers(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.fullmatch(r"[\d\s.e+-]*", file.read(200)))


def _class_names(folder: Path) -> dict[int, str]:
    import yaml

    for file in sorted(folder.glob("*.y*ml")):
        try:
            settings = yaml.safe_load(file.read_bytes())
        except yaml.YAMLError as error:
            raise LesionLabError(f"{file} cannot be read: {error}") from error
        if isinstance(settings, dict) and (names := settings.get("names")):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(number): str(name) for number, name in pairs}
    for file in filter(Path.exists, (folder / name for name in CLASS_LISTS)):
        return dict(enumerate(file.read_text("utf-8-sig").splitlines()))
    return {}


def _draw(path: Path, classes: dict[int, str], target: ImportTarget) -> None:
    shapes: list[Shape] = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        kind, *values = map(float, line.split())
        values = values[: len(values) // 2 * 2]  # a last, odd value is a prediction's confidence
        if len(values) == BOX_VALUES:
            shapes.append(BOUNDING_BOX)
            continue
        if np.abs(values).max(initial=0) > 1.5:
            raise LesionLabError(f"Line {number} is in pixels, not in shares of the image's size.")
        label = classes.get(int(kind)) or (f"class {int(kind)}" if kind else UNNAMED)
        shapes.append(target.polygon(label, np.reshape(values, (-1, 2)) * target.size))
    target.draw_shapes(shapes)
