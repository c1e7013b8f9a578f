"""Times video in the real window: python benchmarks/playback.py DATA [play] [hour].

It needs `ffmpeg`, and a screen such as `xvfb-run` gives.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.clip.player import Player
from lesionlab.app.gui.window import Window
from lesionlab.core.review.reader import remember_name

from tracking import REAL_CLIPS, in_high_definition
from window import is_shown, milliseconds, pause, report, wait

STEP_SECONDS, LOOK_SECONDS = 0.15, 1.0  # between steps, and between jumps
SCANNED_SECONDS, PLAYED_SECONDS = 8, 10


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


def move(window: Window, act: Callable[[], object], after_seconds: float) -> float:
    """Until the frame is painted, with its outline if it has been tracked."""
    pause(after_seconds)
    return milliseconds(act, lambda: is_shown(window, drafted=False))


def play_for(player: Player, seconds: float) -> float:
    """Returns frames a second, from the key to the last frame."""
    shown, start = [], time.perf_counter()

    def note(_frame: object) -> None:
        shown.append(time.perf_counter() - start)

    player.playback.showing.connect(note)
    player.toggle()
    wait(lambda: not player.playback.is_playing or time.perf_counter() > start + seconds)
    player.pause()
    player.playback.showing.disconnect(note)
    return len(shown) / shown[-1]


def play(window: Window, data: Path, scratch: Path) -> None:
    name = REAL_CLIPS[0][0]
    small, large = scratch / "The clip as it is", scratch / "1080p"
    for folder in small, large:
        folder.mkdir()
    shutil.copyfile(data / name, small / Path(name).name)
    in_high_definition(data / name, large / "a.mp4")
    for folder in small, large:
        play_and_move(window, open_clip(window, folder))


def play_and_move(window: Window, player: Player) -> None:
    track(window)
    wait(lambda: player.scanning.scan.is_finished)
    print(f"playback with outlines: {play_for(player, PLAYED_SECONDS):.1f} frames a second")
    times, random = defaultdict(list), np.random.default_rng(0)
    for number in random.integers(30, player.clip.length - 30, 12).tolist():
        times["click on the timeline"].append(
            move(window, partial(player.go_to, number), LOOK_SECONDS)
        )
    pause(LOOK_SECONDS)
    for name, step in ("step on", 1), ("step back", -1):
        times[name] = [move(window, partial(player.step, step), STEP_SECONDS) for _ in range(30)]
    for targets in player.lesion_frames(), player.unsure_frames():
        move(window, partial(player.go_to, 0), STEP_SECONDS)
        jump = partial(player.jump, targets, 1, "")
        times["jump by key"] += [move(window, jump, LOOK_SECONDS) for each in targets if each]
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
        took = move(window, partial(player.go_to, number), LOOK_SECONDS)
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
