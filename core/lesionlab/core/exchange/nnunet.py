"""An nnU-Net v2 data set of 2D colour images."""

import json
from pathlib import Path

import msgspec

from lesionlab.core.exchange.contracts import ExportContext, ImportedMask
from lesionlab.core.exchange.mask_files import read_label_maps
from lesionlab.core.io.images import read_file
from lesionlab.core.io.masks import encode_labels
from lesionlab.core.io.names import comparable
from lesionlab.core.io.stills import encode

SETTINGS_FILE, LABELS_FOLDER = "dataset.json", "labelsTr"


class _Settings(msgspec.Struct):
    labels: dict[str, int]


def write(context: ExportContext) -> None:
    cases: set[str] = set()
    for item in context.items:
        case = item.stem.replace("/", "_")  # its folders are flat
        while comparable(case) in cases:
            case += "_"
        cases.add(comparable(case))
        context.place(f"imagesTr/{case}_0000.png").write_bytes(encode(item.picture.pixels, ".png"))
        context.place(f"{LABELS_FOLDER}/{case}.png").write_bytes(encode_labels(item.mask))
    settings = {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": {"background": 0} | {name: value for value, name in context.labels.items()},
        "numTraining": len(cases),
        "file_ending": ".png",
    }
    context.place(SETTINGS_FILE).write_text(json.dumps(settings, indent=1))


def read(folder: Path) -> list[ImportedMask]:
    settings = msgspec.json.decode(read_file(folder / SETTINGS_FILE), type=_Settings)
    labels = {value: name for name, value in settings.labels.items()}
    return read_label_maps(folder / LABELS_FOLDER, labels)
