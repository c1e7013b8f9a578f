"""The files that a batch makes for one image."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2

from lesionlab.core.batch.journal import Record
from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing, write_atomically
from lesionlab.core.io.clips import Clip
from lesionlab.core.io.images import read_file
from lesionlab.core.io.masks import decode_labels, encode_binary
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.prediction import Prediction

HALF = 128


@dataclass(frozen=True)
class Outputs:
    folder: Path
    overlays: bool = False
    probabilities: bool = False

    def names(self, stem: str, *, is_frame: bool) -> dict[str, str]:
        """Relative to the folder, by kind. A clip's overlays are one video, made afterwards."""
        wanted = {"masks": True, "overlays": self.overlays and not is_frame}
        wanted["probabilities"] = self.probabilities
        return {
            kind: f"{kind}/{stem}{'.jpg' if kind == 'overlays' else '.png'}"
            for kind in wanted
            if wanted[kind]
        }

    def write(
        self, names: dict[str, str], picture: Picture, prediction: Prediction, mask: Mask
    ) -> int:
        """Returns the mask file's checksum."""
        data, target = encode_binary(mask), self.folder / names["masks"]
        if target.exists() and target.read_bytes() != data:
            raise LesionLabError(
                f"{names['masks']} may have been edited, so it is kept. Delete it to get a new one."
            )
        if "overlays" in names:
            overlay = encode(overlaid(picture.pixels, mask), ".jpg")
            write_atomically(self.folder / names["overlays"], overlay)
        if "probabilities" in names:
            levels = prediction.probabilities()
            levels[(levels >= HALF) & (mask == 0)] = HALF - 1  # specks, which the mask has lost
            write_atomically(self.folder / names["probabilities"], encode(levels, ".png"))
        write_atomically(target, data)
        return zlib.crc32(data)

    def remove_outdated(self, record: Record) -> None:
        """All of its files but a mask that someone has changed since."""
        for name in record.files:
            path = self.folder / name
            if name != record.mask or (
                path.exists() and zlib.crc32(path.read_bytes()) == record.mask_checksum
            ):
                path.unlink(missing_ok=True)

    def video_path(self, stem: str) -> Path:
        return self.folder / "overlays" / f"{stem}.mp4"

    def write_video(self, stem: str, clip: Clip, masks: list[str]) -> None:
        first = clip.frame(0)
        with replacing(self.video_path(stem)) as staged:
            # The encoder picks its container by the suffix.
            named, size = staged.with_suffix(".mp4"), (first.width, first.height)
            video = cv2.VideoWriter(
                str(named), cv2.VideoWriter.fourcc(*"mp4v"), clip.frame_rate, size
            )
            try:
                if not video.isOpened():
                    raise LesionLabError(f"The video {self.video_path(stem)} cannot be written.")
                for index, mask in enumerate(masks):
                    inside = decode_labels(read_file(self.folder / mask)) >> 7
                    frame = overlaid(clip.frame(index).pixels, inside)
                    video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            finally:
                video.release()
                if named.exists():
                    named.replace(staged)
