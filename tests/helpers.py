import csv
import hashlib
import sys
from functools import cache

import cv2
import numpy as np
from PIL import Image

from lesionlab.core import synthetic
from lesionlab.core.review import Origin, State, Status
from lesionlab.core.study.records import Work
from lesionlab.core.study.study import Study

PROGRAM = [sys.executable, "-m", "lesionlab.app"]
SIZE = (257, 192)

TINY_RECIPE = """
name = "tiny"
network = {encoder_width = 16, encoder_depths = [1, 1, 1, 1], decoder_widths = [16, 16, 16, 16]}
preprocessing = {size = 64}
data = [{path = "data", validation = 0.2}]
schedule = {steps = 200, encoder_rate = 2e-3, decoder_rate = 8e-3, averaging = 0.9}
clicks = {steps = 10, views = 16}
"""


@cache
def picture(seed, size=SIZE):
    return synthetic.draw(seed, *size)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def make_images(folder, seeds):
    for seed in seeds:
        save(folder / f"{seed}.png", picture(seed)[0], compress_level=1)
    return folder


def make_dataset(folder, seeds):
    make_images(folder / "images", seeds)
    for seed in seeds:
        save(folder / "masks" / f"{seed}.png", picture(seed)[1] * 255)
    return folder


def make_video(path, frames, codec="mp4v"):
    path.parent.mkdir(parents=True, exist_ok=True)
    plain = path.with_name("being-written" + path.suffix)
    video = cv2.VideoWriter(str(plain), cv2.VideoWriter.fourcc(*codec), 10, frames[0].shape[1::-1])
    for frame in frames:
        video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    video.release()
    return plain.rename(path)


def read_csv(path, encoding="utf-8"):
    with path.open(encoding=encoding, newline="") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.md5(path.read_bytes()).digest() for path in files}


def synced(folder):
    study = Study(folder)
    study.sync()
    return study


def entries(study):
    return {entry.name: entry for entry in study.entries()}


def review(study, name, mask, state=State.CORRECTED):
    source = study.read_source(entries(study)[name])
    study.save(Work(source, Status(state, Origin.PERSON), mask, None, "reviewer-id"))


def saved_mask(study, name):
    return study.stored(study.read_source(entries(study)[name])).mask


def awkward_mask(seed, labels=1):
    """Blobs with holes, islands inside the holes, stray pixels, and lesions on the border."""
    random = np.random.default_rng(seed)
    field = cv2.resize(random.normal(size=(7, 9)), SIZE, interpolation=cv2.INTER_CUBIC)
    mask = ((field > 0.3) * (1 + (field * 2).astype(int) % labels)).astype(np.uint8)
    for radius, value in ((30, 1), (18, 0), (6, labels)):
        cv2.circle(mask, (90, 90), radius, value, -1)
    mask[random.integers(SIZE[1], size=5), random.integers(SIZE[0], size=5)] = 1
    return mask
