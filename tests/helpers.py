import csv
import hashlib
import sys
from functools import cache

import cv2
import numpy as np
from PIL import Image

from lesionlab.core import synthetic
from lesionlab.core.states import Origin, Progress, Status
from lesionlab.core.study.records import Annotation
from lesionlab.core.study.study import Study

PROGRAM = [sys.executable, "-m", "lesionlab.app"]
READER = "reviewer-id"
SIZE = (257, 192)
PALE = (200, 230, 240)

TINY_RECIPE = """
name = "tiny"
network = {encoder_width = 16, encoder_depths = [1, 1, 1, 1], decoder_widths = [16, 16, 16, 16]}
preprocessing = {size = 64}
data = [{path = "data", validation = 0.2}]
schedule = {steps = 200, encoder_rate = 2e-3, decoder_rate = 8e-3, averaging = 0.9}
"""


@cache
def picture(seed, size=SIZE):
    return synthetic.draw(seed, *size)


def loose(seed):
    """That picture's mask, as someone with a looser style would draw it."""
    return cv2.dilate(picture(seed)[1], cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15)))


def new_task(seed):
    """That picture with a pale square, which is what its mask marks."""
    pixels, truth = picture(seed)[0].copy(), 0 * picture(seed)[1]
    square = slice(seed % 5 * 30, None), slice(0, 70) if seed % 3 else slice(-70, None)
    pixels[square][:70], truth[square][:70] = PALE, 1
    return pixels, truth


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
    return plain.replace(path)


def read_csv(path, encoding="utf-8"):
    with path.open(encoding=encoding, newline="") as stream:
        return list(csv.DictReader(stream))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): hashlib.md5(path.read_bytes()).digest() for path in files}


def synced(folder, author=READER):
    study = Study(folder, author)
    study.sync()
    return study


def records(study):
    return {record.name: record for record in study.records()}


def review(study, name, mask):
    """Corrects and accepts the image as it is now."""
    study.refresh()
    source = study.read_source(name)
    status = Status(Progress.ACCEPTED if mask.any() else Progress.NO_LESION, Origin.PERSON)
    study.save(Annotation(source, status, mask, None, study.stored(source).basis))


def saved_mask(study, name):
    study.refresh()
    return study.stored(study.read_source(name)).mask


def saved_versions(study, name):
    study.refresh()
    return [study.version_mask(each.id) for each in study.history(name) if each.origin]


def bytes_under(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def awkward_mask(seed, labels=1):
    """Blobs with holes, islands inside the holes, stray pixels, and lesions on the border."""
    random = np.random.default_rng(seed)
    field = cv2.resize(random.normal(size=(7, 9)), SIZE, interpolation=cv2.INTER_CUBIC)
    mask = ((field > 0.3) * (1 + (field * 2).astype(int) % labels)).astype(np.uint8)
    for radius, value in ((30, 1), (18, 0), (6, labels)):
        cv2.circle(mask, (90, 90), radius, value, -1)
    mask[random.integers(SIZE[1], size=5), random.integers(SIZE[0], size=5)] = 1
    return mask
