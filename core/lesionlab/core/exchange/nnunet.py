"""An nnU-Net v2 data set of 2D colour images."""

import json
from functools import partial
from pathlib import Path

import numpy as np

from lesionlab.core.exchange.contracts import ExportContext, ImportedMask
from lesionlab.core.exchange.drawing import ImportTarget
from lesionlab.core.io.discovery import scan
from lesionlab.core.io.images import content_hash, read_file
from lesionlab.core.io.masks import decode_labels, encode_labels
from lesionlab.core.io.names import comparable
from lesionlab.core.io.stills import encode
from lesionlab.core.io.volumes import VOLUME, VOLUME_SUFFIX, read_volume

SETTINGS_FILE, SPLITS_FILE, LABELS_FOLDER = "dataset.json", "splits_final.json", "labelsTr"
MAX_CASE_BYTES = 200


def write(context: ExportContext) -> None:
    folds: dict[str, int] = {}  # by case
    taken: set[str] = set()
    for item in context.items:
        case = item.stem.replace("/", "_")  # its folders are flat
        if len(case.encode()) > MAX_CASE_BYTES:
            case = f"{case[-40:]}_{content_hash(case.encode())[:8]}"
            context.losses["names were too long, and were shortened"] += 1
        while comparable(case) in taken:
            case += "_"
        taken.add(comparable(case))
        with context.writing(item):
            image = encode(item.picture.pixels, ".png")
            context.place(f"imagesTr/{case}_0000.png").write_bytes(image)
            context.place(f"{LABELS_FOLDER}/{case}.png").write_bytes(encode_labels(item.mask))
            folds[case] = item.fold
    settings = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": {"background": 0} | {name: value for value, name in context.labels.items()},
        "numTraining": len(folds),
        "file_ending": ".png",
    }
    context.place(SETTINGS_FILE).write_text(json.dumps(settings, indent=1))
    splits = [
        {
            "train": [case for case in folds if folds[case] != fold],
            "val": [case for case in folds if folds[case] == fold],
        }
        for fold in sorted(set(folds.values()))
    ]
    if len(splits) > 1:
        context.place(SPLITS_FILE).write_text(json.dumps(splits, indent=1))


def read(folder: Path) -> list[ImportedMask]:
    labels: dict[int, str] = {}
    listed = json.loads(read_file(folder / SETTINGS_FILE))["labels"]
    for key, value in listed.items():
        if isinstance(value, str) and not value.isdigit():  # version 1 has them the other way
            labels[int(key)] = value
        else:  # a region lists several values, and later regions lie within earlier ones
            labels |= dict.fromkeys(map(int, np.ravel(value)), key)
    found = scan(folder / LABELS_FOLDER)
    names = found.images + found.masks + list(filter(VOLUME_SUFFIX.search, found.other_files))
    return [
        ImportedMask(
            VOLUME_SUFFIX.sub(VOLUME, name),
            partial(_draw, folder / LABELS_FOLDER / name, labels),
        )
        for name in names
    ]


def _draw(path: Path, labels: dict[int, str], target: ImportTarget) -> None:
    if VOLUME_SUFFIX.search(path.name):
        values = read_volume(path)[0].astype(np.uint8, order="C")
    else:
        values = decode_labels(read_file(path))
    target.draw_label_map(values, labels)
