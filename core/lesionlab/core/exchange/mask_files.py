"""Folders of mask pictures, and of overlays."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from lesionlab.core.exchange.contracts import ExportContext, ImportedMask, ImportTarget
from lesionlab.core.exchange.drawing import draw_label_map
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.images import read_file
from lesionlab.core.io.masks import (
    check_fits,
    decode_labels,
    encode_binary,
    encode_labels,
    read_mask,
)
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.overlay import overlaid

LABELS_FILE, LABEL_MAPS = "labels.json", "label-maps"


def write(context: ExportContext) -> None:
    has_labels = context.labels != {1: "lesion"}
    for item in context.items:
        context.place(f"masks/{item.stem}.png").write_bytes(encode_binary(item.mask))
        if has_labels:
            context.place(f"{LABEL_MAPS}/{item.stem}.png").write_bytes(encode_labels(item.mask))
        if context.with_images:
            context.write_image(item, "images/")
    if has_labels:
        context.place(LABELS_FILE).write_text(json.dumps(context.labels, indent=1))


def write_overlays(context: ExportContext) -> None:
    for item in context.items:
        overlay = overlaid(item.picture.pixels, item.mask)
        context.place(f"{item.stem}.jpg").write_bytes(encode(overlay, ".jpg"))


def read(folder: Path, names: list[str]) -> list[ImportedMask]:
    return [ImportedMask(name, partial(_draw, folder / name)) for name in names]


def read_labelled(folder: Path) -> list[ImportedMask]:
    labels = msgspec.json.decode(read_file(folder / LABELS_FILE), type=dict[int, str])
    return read_label_maps(folder / LABEL_MAPS, labels)


def read_label_maps(folder: Path, labels: Mapping[int, str]) -> list[ImportedMask]:
    def draw(name: str, target: ImportTarget) -> None:
        draw_label_map(target, decode_labels(read_file(folder / name)), labels)

    found = scan(folder)
    return [ImportedMask(name, partial(draw, name)) for name in found.images + found.masks]


def _draw(path: Path, target: ImportTarget) -> None:
    mask = read_mask(path)
    check_fits(mask, *target.mask.shape[::-1])
    target.mask[:] = mask
