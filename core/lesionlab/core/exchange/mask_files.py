"""Folders of mask pictures, and of overlays."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from lesionlab.core.exchange.parcel import Offer, Parcel, Sheet
from lesionlab.core.exchange.sheets import draw_label_map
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
from lesionlab.core.overlay import overlaid

LABELS_FILE, LABEL_MAPS = "labels.json", "label-maps"


def write(parcel: Parcel) -> None:
    has_labels = parcel.labels != {1: "lesion"}
    for item in parcel.items:
        parcel.place(f"masks/{item.stem}.png").write_bytes(encode_binary(item.mask))
        if has_labels:
            parcel.place(f"{LABEL_MAPS}/{item.stem}.png").write_bytes(encode_labels(item.mask))
        if parcel.with_images:
            parcel.write_image(item, "images/")
    if has_labels:
        parcel.place(LABELS_FILE).write_text(json.dumps(parcel.labels, indent=1))


def write_overlays(parcel: Parcel) -> None:
    for item in parcel.items:
        overlay = overlaid(item.picture.pixels, item.mask)
        parcel.place(f"{item.stem}.jpg").write_bytes(encode(overlay, ".jpg"))


def read(folder: Path, names: list[str]) -> list[Offer]:
    return [Offer(name, partial(_draw, folder / name)) for name in names]


def read_labelled(folder: Path) -> list[Offer]:
    labels = msgspec.json.decode(read_file(folder / LABELS_FILE), type=dict[int, str])
    return read_label_maps(folder / LABEL_MAPS, labels)


def read_label_maps(folder: Path, labels: Mapping[int, str]) -> list[Offer]:
    def draw(name: str, sheet: Sheet) -> None:
        draw_label_map(sheet, decode_labels(read_file(folder / name)), labels)

    found = scan(folder)
    return [Offer(name, partial(draw, name)) for name in found.images + found.masks]


def _draw(path: Path, sheet: Sheet) -> None:
    mask = read_mask(path)
    check_fits(mask, *sheet.mask.shape[::-1])
    sheet.mask[:] = mask
