"""Times the grid, Compare, figures, details and Help: python benchmarks/views.py DATA.

It does so in a study of 20 large photographs, and in one of 20,000.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.panels.grid import MAX_SET_ASIDE
from lesionlab.app.gui.window import Window
from lesionlab.core.review.reader import remember_name

from window import is_shown, milliseconds, pause, wait

SIZES, SCREENFUL = (20, 20_000), 10


def time_views(window: Window) -> dict[str, float]:
    workspace, actions, times = window.workspace, window.bars.actions, {}
    dialog = QApplication.activeModalWidget
    opened = {
        "compare": lambda: dialog() and all(pane.read for pane in dialog().panes),
        "figure": lambda: dialog() and dialog().preview.pixels is not None,
        "details": dialog,
    }
    for name, is_open in opened.items():
        times[name] = milliseconds(actions[name].trigger, is_open)
        dialog().reject()
        pause(0.3)
    clipboard = QApplication.clipboard()
    copy = actions["copy_figure"].trigger
    times["copy a figure"] = milliseconds(copy, lambda: not clipboard.image().isNull())
    clipboard.clear()
    first = [workspace.session.listing.at(row) for row in range(SCREENFUL)]
    workspace.assistant.segment_all.start(first)
    wait(lambda: not workspace.assistant.segment_all.is_running)
    pause(0.3)

    def is_drawn() -> bool:
        current = workspace.grid.thumbnails.current
        return all(current(workspace.session.listing.at(row)) for row in range(SCREENFUL))

    times["grid"] = milliseconds(workspace.toggle_grid)
    workspace.assistant.segment_all.cancel()
    times[f"its first {SCREENFUL} thumbnails"] = milliseconds(lambda: None, is_drawn)
    times["resize them"] = milliseconds(lambda: workspace.grid.size_slider.setValue(150))
    rows = workspace.grid.thumbnails
    most = QItemSelection(rows.index(0, 0), rows.index(min(rows.rowCount(), MAX_SET_ASIDE) - 1, 0))
    workspace.grid.view.selectionModel().select(most, QItemSelectionModel.SelectionFlag.Select)
    times[f"flag up to {MAX_SET_ASIDE}"] = milliseconds(actions["flag"].trigger)
    times["and save that"] = milliseconds(workspace.session.flush)
    workspace.grid.size_slider.setValue(205)
    times["close"] = milliseconds(window.close_folder)
    return times


def main(data: Path, scratch: Path) -> None:
    os.environ["LESIONLAB_HOME"] = str(scratch / "home")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    create_application()
    remember_name("benchmark")
    window = Window()
    window.resize(1366, 768)
    window.show()
    photographs = sorted(
        shutil.copytree(data / "as-published/isic2017/images", scratch / "a").iterdir()
    )
    for count in SIZES:
        (folder := scratch / str(count)).mkdir()
        for number in range(count):
            os.link(photographs[number % len(photographs)], folder / f"{number:05}.jpg")
        window.open_folder(folder)
        wait(lambda: is_shown(window))
        pause(3)
        for name, took in time_views(window).items():
            print(f"{count} images, {name}: {took:.0f} ms", flush=True)
    print(f"the manual: {milliseconds(window.bars.actions['manual'].trigger):.0f} ms")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        main(Path(sys.argv[1]), Path(name))
