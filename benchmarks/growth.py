"""How time and memory grow with the input."""

import shutil
from collections import defaultdict
from pathlib import Path

import cv2

from lesionlab.core.exchange.formats import FORMATS

from timing import SMALL_MODEL, lesionlab, timed

USUAL = 100
SUFFIXES = {"coco": ".json", "cvat": ".zip", "csv": ".csv", "report": ".html"}


def make_dataset(data: Path, folder: Path, count: int) -> None:
    """Of distinct images: fine-tuning treats copies as one."""
    source = data / "polyp/polypgen/train"
    masks = {file.stem: file for file in (source / "masks").iterdir()}
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for image in sorted((source / "images").iterdir())[:count]:
        shutil.copyfile(image, folder / "images" / image.name)
        shutil.copyfile(masks[image.stem], folder / "masks" / masks[image.stem].name)


def make_video(images: Path, file: Path) -> None:
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 480))
    for image in sorted(images.glob("*.jpg")):
        video.write(cv2.resize(cv2.imread(str(image)), (640, 480)))
    video.release()


def make_dicoms(images: Path, folder: Path) -> None:
    """DICOM SEG is written only for DICOM images."""
    import pydicom
    from pydicom import uid

    folder.mkdir()
    for image in images.glob("*.jpg"):
        tags = pydicom.Dataset()
        tags.SOPClassUID = uid.VLEndoscopicImageStorage
        tags.StudyInstanceUID, tags.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
        tags.set_pixel_data(cv2.imread(str(image), cv2.IMREAD_COLOR_RGB), "RGB", 8)
        tags.save_as(folder / f"{image.stem}.dcm", enforce_file_format=True, implicit_vr=False)


def commands(data: Path, root: Path, count: int) -> dict[str, list[object]]:
    dataset, out = root / "dataset", root / "out"
    make_dataset(data, dataset, count)
    study, dicoms = shutil.copytree(dataset / "images", root / "study"), root / "dicoms"
    make_video(study, root / "clip.mp4")
    make_dicoms(study, dicoms)
    timed(lesionlab("import", dicoms, dataset / "masks", "--accepted"))
    exports = {
        f"export {name}": [
            *("export", dicoms if name == "dicom-seg" else study, "--format", name),
            *("-o", out / f"{name}{SUFFIXES.get(name, '')}"),
        ]
        for name in FORMATS
    }
    return {
        "import": ["import", study, dataset / "masks", "--accepted"],
        **exports,
        "evaluate": ["evaluate", dataset],
        "segment a video": ["segment", root / "clip.mp4", "-o", out / "video"],
        # The steps are capped, so only the work around them can grow. A small model shows that.
        "finetune": ["finetune", study, "-o", out / "model", "--model", SMALL_MODEL],
    }


def tenfold(data: Path, scratch: Path) -> None:
    results = defaultdict(list)
    for count in (USUAL, 10 * USUAL):
        for name, arguments in commands(data, scratch / f"growth-{count}", count).items():
            results[name].append(timed(lesionlab(*arguments)))
    for name, ((usual, usual_peak), (large, large_peak)) in results.items():
        print(
            f"{name}: {usual:.1f} s, {usual_peak:.0f} MB; x10: {large:.1f} s, {large_peak:.0f} MB"
        )


def many_files(data: Path, scratch: Path) -> None:
    """With a small model and small images, so that what grows with the count shows."""
    image = cv2.imencode(
        ".jpg", cv2.resize(cv2.imread(str(scratch / "dermoscopy/0.jpg")), (64, 48))
    )
    for count in (1, 5_000, 50_000):  # the first run derives the model's fast form
        folder = scratch / f"many-{count}"
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(image[1].tobytes())
        seconds, peak = timed(
            lesionlab("segment", folder, "-o", f"{folder}-out", "--model", SMALL_MODEL)
        )
        if count > 1:
            print(f"{count} files: {seconds:.1f} s and {peak:.0f} MB")
