"""Writes the licence of every package that has a file in the frozen build."""

import json
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

import pi_heif
from PySide6 import QtCore

from lesionlab.core.notices import licence_of

SOURCE_OFFER = """\
LesionLab uses these libraries, unchanged, under the GNU Lesser General Public License.
The source code of each is at the address below it.

Qt {qt} (LGPL 3)
  https://download.qt.io/archive/qt/{qt_series}/{qt}/single/
PySide6 and Shiboken6 {pyside} (LGPL 3)
  https://download.qt.io/official_releases/QtForPython/pyside6/
FFmpeg (LGPL 2.1), as built for opencv-python-headless {opencv}
  https://ffmpeg.org/releases/
  https://github.com/opencv/opencv-python has the scripts that build it.
libheif {heif} (LGPL 3)
  https://github.com/strukturag/libheif/releases
libde265 {de265} (LGPL 3)
  https://github.com/strukturag/libde265/releases
libquadmath (LGPL 2.1), where NumPy, SciPy or OpenCV brings it
  https://gcc.gnu.org/releases.html

For three years from the day on which you received this program, whoever gave it to you offers you
a copy of that source code, for no more than the cost of sending it.

Each library is a separate file among the program's own, and you may put another build in its place.
Nothing in LesionLab's terms forbids that, or the reverse engineering that it may take.
"""


def write_licences(sources: Iterable[str], folder: Path) -> None:
    files = {Path(source).resolve() for source in sources}
    texts = _from_python(files) | _from_conda(files) | _from_debian(files)
    texts.pop("lesionlab", None)
    shutil.rmtree(folder, ignore_errors=True)
    # The wheels of Qt, GDCM, libheif and the icon font leave these texts out.
    shutil.copytree(Path(__file__).with_name("licence-texts"), folder)
    texts["LGPL source code"] = _source_offer()
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text, "utf-8")


def _source_offer() -> str:
    heif, qt = pi_heif.libheif_info(), QtCore.qVersion()
    return SOURCE_OFFER.format(
        qt=qt,
        qt_series=qt.rpartition(".")[0],
        pyside=metadata.version("PySide6-Essentials"),
        opencv=metadata.version("opencv-python-headless"),
        heif=heif["libheif"],
        de265=heif["decoders"]["libde265"].rpartition(" ")[2],
    )


def _from_python(files: set[Path]) -> dict[str, str]:
    texts = {
        each.name.lower(): licence_of(each.name)
        for each in metadata.distributions()
        if any(Path(str(file.locate())) in files for file in each.files or ())
    }
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    found = (file for place in places for file in place.glob("LICENSE*.txt"))
    own = "".join(file.read_text("utf-8") for file in found)
    return texts | {"pyinstaller": licence_of("pyinstaller"), "python": own}


def _from_conda(files: set[Path]) -> dict[str, str]:
    texts, prefix = {}, Path(sys.prefix).resolve()
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_bytes())
        if any(prefix / name in files for name in package["files"]):
            found = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
            parts = [file.read_text("utf-8", "replace") for file in found if file.is_file()]
            heading = f"{package['name']} {package['version']}\n{package['license']}"
            texts[package["name"]] = "\n\n".join([heading, *parts])
    return texts


def _from_debian(files: set[Path]) -> dict[str, str]:
    system = [f"*/{file.name}" for file in files if file.is_relative_to("/usr/lib")]
    if not (system and shutil.which("dpkg-query")):
        return {}
    owners = subprocess.run(["dpkg-query", "-S", *system], capture_output=True, text=True).stdout
    names = {line.partition(":")[0] for line in owners.splitlines()}
    found = {name: Path("/usr/share/doc", name, "copyright") for name in names}
    return {name: file.read_text("utf-8") for name, file in found.items() if file.exists()}
