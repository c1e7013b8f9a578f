# PyInstaller's recipe, the same for every system. packaging/build.py runs it.
import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import (
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
    copy_metadata,
)

from lesionlab.core.doctor.facts import LIBRARIES
from lesionlab.core.inference.openvino_runtime import SHIPPED_FOLDER
from lesionlab.core.system.locations import resource

sys.path.insert(0, SPECPATH)
from licences import write_licences

work = Path(sys.argv[1])
RESOURCES = "lesionlab/resources"
ICON = str(resource("icon.png"))

# Telemetry, code under the GPL, and what is only ever imported in case it is there.
EXCLUDED_MODULES = ["openvino_telemetry", "readline", "gmpy2", "tkinter", "triton", "setuptools"]
EXCLUDED_MODULES += ["PySide6.QtNetwork", "onnx", "onnxscript"]
UNUSED_FILES = re.compile(
    r"openvino_(intel_[gn]pu|auto|hetero|onnx|paddle|tensorflow|jax|gguf)|intel_npu"
    r"|Qt6(Qml|Quick|Pdf|VirtualKeyboard|EglF|Network)|qvnc|qtuio|Qt.translations|libqeglfs|egldevice|opengl32sw"
    r"|^(nvcuda.dll|libcuda.so)"  # the builder's own driver
    r"|^torch.(bin.(?!torch_shm)|include|test)|_gdcm.(bin|gdcm[a-z]+(.exe)?$)|\.lib$"
    r"|^lib(readline|history|tcl|tk8|ncurses|tinfo|form|menu|panel|archer|ompd)"
)
# Many desktops lack these. Any other system library must be the desktop's own, to fit its drivers.
XCB_HELPERS = [f"libxcb-{name}.*" for name in ("cursor", "icccm", "image", "keysyms", "render-util", "util")]
CONDA_LIBRARIES = Path(sys.prefix, "lib")


def from_conda_once(entry):
    """conda's torch links to its own libraries, and its Python needs its own OpenSSL."""
    name, source, kind = entry
    own = CONDA_LIBRARIES / Path(name).name
    if kind != "BINARY" or not own.exists():
        return entry
    if name == own.name:
        return name, str(own), kind
    if own.samefile(source) and any(other[0] == own.name for other in analysis.binaries):
        return name, os.path.relpath(own.name, Path(name).parent), "SYMLINK"
    return entry


analysis = Analysis(
    [str(Path(SPECPATH, "entry.py"))],
    binaries=collect_dynamic_libs("openvino", search_patterns=["*.so*", "*.dll", "*.dylib"])
    + collect_dynamic_libs("torchvision", search_patterns=["_C*.so", "_C*.pyd"]),
    datas=[
        *collect_data_files("lesionlab.resources"),
        (str(Path(SPECPATH).with_name("docs")), f"{RESOURCES}/manual"),
        *collect_data_files("highdicom"),
        *collect_data_files("qtawesome", includes=["fonts/materialdesignicons6*"]),
        *(entry for name in ("lesionlab", *LIBRARIES) for entry in copy_metadata(name)),
        *((str(each), f"{RESOURCES}/models/{each.name}/{SHIPPED_FOLDER}") for each in (work / "fast").iterdir()),
    ],
    hiddenimports=[*collect_submodules("openvino.frontend.pytorch"), "gdcm"],
    excludes=EXCLUDED_MODULES,
)
if sys.platform == "linux":
    analysis.binaries = list(map(from_conda_once, analysis.binaries))
    analysis.exclude_system_libraries(XCB_HELPERS)
binaries, datas = (
    [entry for entry in table if not UNUSED_FILES.search(entry[0])]
    for table in (analysis.binaries, analysis.datas)
)
write_licences(
    [source for _, source, kind in [*analysis.pure, *binaries, *datas] if kind != "SYMLINK" and source],
    work / "licences",
)
datas += [(f"{RESOURCES}/licences/{f.name}", str(f), "DATA") for f in (work / "licences").iterdir()]

archive = PYZ(analysis.pure)
window, command_line = (
    EXE(
        archive,
        analysis.scripts,
        name=name,
        console=name == "lesionlab",
        exclude_binaries=True,
        icon=None if sys.platform == "linux" else ICON,
    )
    for name in ("lesionlab-window", "lesionlab")
)
folder = COLLECT(window, command_line, binaries, datas, name="lesionlab")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="LesionLab.app",
        icon=ICON,
        version=version("lesionlab"),
        info_plist={
            "CFBundleExecutable": "lesionlab-window",
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "15.0",  # as OpenCV's wheel needs
        },
    )
