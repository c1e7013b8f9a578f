"""Times video in the real window: python benchmarks/playback.py DATA [play] [hour].

It needs `ffmpeg`, and a screen such as `xvfb-run` gives.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from tracking import REAL_CLIPS, in_high_definition

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.window import Window
from lesionlab.core.review.reader import remember_name

from window import is_shown, milliseconds, pause, report, wait

PACE_SECONDS = 0.3
SCANNED_SECONDS, PLAYED_SECONDS = 10, 10


def open_clip(window: Window, folder: Path) -> Player:
    def is_open() -> bool:
        return is_shown(window, drafted=False)

    window.close_folder()
    took = milliseconds(partial(window.open_folder, folder), is_open)
    print(f"{folder.name} opens in {took:.0f} ms")
    return window.workspace.player


def track(window: Window) -> None:
    """From the draft of the frame on screen."""
    tracking = window.workspace.player.tracking
    wait(lambda: is_shown(window))
    window.workspace.editor.accept()
    wait(lambda: tracking.reached is None)


def move(window: Window, act: Callable[[], object]) -> float:
    """Until the frame is painted, with its outline if it has been tracked."""
    pause(PACE_SECONDS)
    return milliseconds(act, lambda: is_shown(window, drafted=False))


def play_for(player: Player, seconds: float) -> float:
    """Returns frames a second, from the key to the last frame."""
    shown, start = [], time.perf_counter()

    def note() -> None:
        shown.append(time.perf_counter() - start)

    player.playback.showing.connect(note)
    player.toggle()
    wait(lambda: not player.playback.is_playing or time.perf_counter() > start + seconds)
    player.pause()
    player.playback.showing.disconnect(note)
    return len(shown) / shown[-1]


def play(window: Window, data: Path, scratch: Path) -> None:
    for key_frames in 30, 250:
        folder = scratch / f"1080p with a key frame in {key_frames}"
        folder.mkdir()
        in_high_definition(data / REAL_CLIPS[0][0], folder / "a.mp4", "-g", str(key_frames))
        player = open_clip(window, folder)
        track(window)
        wait(lambda: player.scanning.scan.is_finished)
        print(f"playback with outlines: {play_for(player, PLAYED_SECONDS):.1f} frames a second")
        times, random = defaultdict(list), np.random.default_rng(0)
        for number in random.integers(30, player.clip.length - 30, 15).tolist():
            times["click on the timeline"].append(move(window, partial(player.go_to, number)))
        for name, step in ("step on", 1), ("step back", -1):
            times[name] = [move(window, partial(player.step, step)) for _ in range(20)]
        for targets in player.lesion_frames(), player.unsure_frames():
            move(window, partial(player.go_to, 0))
            for _ in filter(None, targets):
                pause(1)  # a person looks at each
                times["jump by key"].append(move(window, partial(player.jump, targets, 1, "")))
        for name, each in times.items():
            report(name, each)


def megabytes() -> str:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return f"{pages * os.sysconf('SC_PAGESIZE') / 2**20:.0f} MB"


def hour(window: Window, data: Path, scratch: Path) -> None:
    """One real clip, over and over. Work at five places stands for the whole."""
    folder = scratch / "an hour at 1080p"
    folder.mkdir()
    clip = in_high_definition(data / REAL_CLIPS[0][0], scratch / "once.mp4", "-crf", "28")
    repeating = "-stream_loop", "-1", "-i", clip, "-t", "3600", "-c", "copy"
    subprocess.run(["ffmpeg", "-v", "quiet", *repeating, folder / "a.mp4"], check=True)
    player = open_clip(window, folder)
    for number in np.linspace(0, player.clip.length - 1000, 5).astype(int).tolist():
        took = move(window, partial(player.go_to, number))
        pause(SCANNED_SECONDS)
        speed = play_for(player, PLAYED_SECONDS)
        print(
            f"frame {number:,}: shown in {took:.0f} ms, played at {speed:.1f} frames a second; "
            f"{player.scanning.scan.done} frames scanned; {megabytes()}"
        )
    player.scanning.toggle()
    pause(2)
    stopped = player.scanning.scan.done
    pause(2)
    print(f"the scan stopped at {stopped}, and stays at {player.scanning.scan.done}")
    scan = open_clip(window, folder).scanning.scan
    resumed = scan.done
    pause(SCANNED_SECONDS)
    print(f"it resumed at {resumed}, and reached {scan.done} of {len(scan.levels)}; {megabytes()}")


def main(data: Path, *parts: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LESIONLAB_HOME"] = str(Path(scratch, "home"))
        create_application()
        remember_name("Reader")
        window = Window()
        window.resize(1366, 768)
        window.show()
        for part in parts or ("play", "hour"):
            {"play": play, "hour": hour}[part](window, data, Path(scratch))
        window.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
