"""Writes the licence of every package that has a file in the frozen build."""

import json
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from lesionlab.core.notices import licence_of


def write_licences(sources: Iterable[str], folder: Path) -> None:
    files = {Path(source).resolve() for source in sources}
    texts = _from_python(files) | _from_conda(files) | _from_debian(files)
    texts.pop("lesionlab", None)
    shutil.rmtree(folder, ignore_errors=True)
    # Qt, libheif and the icon font name these licences, but their wheels leave the texts out.
    shutil.copytree(Path(__file__).with_name("licence-texts"), folder)
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text, "utf-8")


def _from_python(files: set[Path]) -> dict[str, str]:
    texts = {
        each.name.lower(): licence_of(each.name)
        for each in metadata.distributions()
        if any(Path(str(file.locate())) in files for file in each.files or ())
    }
    places = Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix)
    own = "".join(file.read_text("utf-8") for place in places for file in place.glob("LICENSE.txt"))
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
