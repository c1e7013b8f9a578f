"""Runs LesionLab's Windows form under Wine, on Debian 12, setting up all that this needs.

python3 packaging/wine.py smoke               the smoke test
python3 packaging/wine.py test [ARGUMENTS]    the tests
python3 packaging/wine.py build               the installer, which it then installs and tries
python3 packaging/wine.py run PROGRAM ...     a Windows program, with its window on $DISPLAY

Wine is not Windows. Whatever only Wine needs belongs in this file, never in the product.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import build
import installers
from environments import LOCK, ROOT, install_locked, install_system_packages, run

WORK = ROOT / "build/wine"
PREFIX, PYTHON_FOLDER = WORK / "prefix", WORK / "python"
PYTHON, PACKAGES = PYTHON_FOLDER / "python.exe", PYTHON_FOLDER / "Lib/site-packages"
SYSTEM32 = PREFIX / "drive_c/windows/system32"
FONTS = Path("/usr/share/fonts/truetype/dejavu")
LINKER, COMPILER = "x86_64-w64-mingw32-ld", "x86_64-w64-mingw32-gcc"
WINRT_CLASSES = r"HKLM\Software\Microsoft\WindowsRuntime\ActivatableClassId"

DEBIAN_PACKAGES = {
    "/usr/bin/wine": "wine",
    "/usr/lib/wine/wine64": "wine64",
    f"/usr/bin/{LINKER}": "binutils-mingw-w64-x86-64",
    "/usr/bin/makensis": "nsis",
    f"{FONTS}/DejaVuSans.ttf": "fonts-dejavu-core",
}
PYTHON_VERSION = "3.11"  # 3.12 aborts in Wine's propsys.dll
QT_VERSION = "6.9.3"  # later ones need icuuc.dll, which Wine 8 lacks
UNWANTED_DLLS = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe"  # with the debugger, a crash hangs
# With Wine's own, NumPy aborts and torch corrupts the heap.
MICROSOFT_DLLS = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,concrt140"


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


ENVIRONMENT = {
    "WINEPREFIX": str(PREFIX),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"{UNWANTED_DLLS}=;{MICROSOFT_DLLS}=n,b",
    "KMP_AFFINITY": "disabled",
    "LC_ALL": "C.UTF-8",
    # Wine drops variables that start with QT_, and passes this one on without the WINE.
    "WINEQT_QPA_FONTDIR": windows_path(FONTS),
}


def wine(*command: object) -> None:
    """Python finds no standard streams under Wine unless all three are pipes."""
    words = [windows_path(each) if isinstance(each, Path) else str(each) for each in command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["wine", *words], cwd=ROOT, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read1():
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)


def install_python() -> None:
    if PYTHON.exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("This needs micromamba, to get Python for Windows from conda-forge.")
    os.environ["CONDA_OVERRIDE_WIN"] = "10"
    source = ["--platform", "win-64", "-c", "conda-forge", f"python={PYTHON_VERSION}"]
    run("micromamba", "create", "-qy", "-p", PYTHON_FOLDER, *source)
    for folder in ("lib", "bin"):  # made in Linux's manner; `lib` would hide `Lib`
        shutil.rmtree(PYTHON_FOLDER / folder, ignore_errors=True)


def install_project(extras: str) -> None:
    """Exactly these packages, so that no test tool finds its way into a frozen build."""
    lock, pinned_qt = WORK / LOCK.name, r"(?m)^(pyside6-essentials|shiboken6)==\S+"
    lock.write_text(re.sub(pinned_qt, rf"\1=={QT_VERSION}", LOCK.read_text("utf-8")), "utf-8")
    install_locked(
        *("--target", PACKAGES, "--exact", "--python", sys.executable),
        *("--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION),
        *("--editable", f".{extras}"),
        lock=lock,
    )
    (paths,) = PACKAGES.glob("*lesionlab.pth")
    paths.unlink()  # it is a link into uv's cache
    folders = (windows_path(ROOT / name) for name in ("app", "core", "resources"))
    paths.write_text("\n".join(folders), "utf-8")


def start_wine() -> None:
    """Before anything with a pipe, which Wine's own services would otherwise hold open."""
    PREFIX.mkdir(parents=True, exist_ok=True)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(["wineserver", "--persistent"], check=False, **quiet)
    subprocess.run(["wine", "wineboot"], check=True, **quiet)
    if not (SYSTEM32 / "bcryptprimitives.dll").exists():
        wine("winecfg", "-v", "win10")
        # A frozen program starts before its own copy can be found.
        shutil.copyfile(PYTHON_FOLDER / "ucrtbase.dll", SYSTEM32 / "ucrtbase.dll")
        # Libraries written in Rust take their random numbers from this one.
        exports = WORK / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n", "utf-8")
        run(LINKER, "--shared", "-e", "0", "-o", SYSTEM32 / "bcryptprimitives.dll", exports)


def allow_real_windows() -> None:
    """Tests draw off screen, and need none of this."""
    library = SYSTEM32 / "ui_settings.dll"
    if not library.exists():
        install_system_packages([] if shutil.which(COMPILER) else ["gcc-mingw-w64-x86-64-win32"])
        key = rf"{WINRT_CLASSES}\Windows.UI.ViewManagement.UISettings"
        wine("reg", "add", key, "/v", "DllPath", "/d", library.name, "/f")
        run(COMPILER, "-shared", "-o", library, "packaging/wine_ui_settings.c")


def build_and_try() -> None:
    built = build.freeze(lambda *arguments: wine(PYTHON, *arguments), WORK, WORK / "dist")
    installer = installers.windows_installer(built, ROOT / "dist", "wine")
    print(f"{installer}: {installer.stat().st_size / 1e6:.0f} MB", flush=True)
    wine(installer, "/S")
    (program,) = PREFIX.glob("drive_c/users/*/AppData/Local/Programs/LesionLab/lesionlab.exe")
    wine(PYTHON, "packaging/smoke.py", program)
    print(f"It is installed in {program.parent}.")


def main(command: str, arguments: list[str]) -> None:
    install_system_packages([each for f, each in DEBIAN_PACKAGES.items() if not Path(f).exists()])
    install_python()
    if command != "run":
        install_project({"smoke": "", "test": "[dev]", "build": "[build]"}[command])
        os.environ.pop("DISPLAY", None)
    os.environ.pop("PYTHONPATH", None)
    os.environ.update(ENVIRONMENT)
    try:
        start_wine()
        if command == "smoke":
            wine(PYTHON, "packaging/smoke.py")
        elif command == "test":
            wine(PYTHON, "-m", "pytest", *arguments)
        elif command == "build":
            build_and_try()
        else:
            allow_real_windows()
            wine(*arguments)
    finally:
        subprocess.run(["wineserver", "--kill"], check=False)  # only that of our own prefix


if __name__ == "__main__":
    if sys.argv[1:2] not in (["smoke"], ["test"], ["build"], ["run"]):
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2:])
    except subprocess.CalledProcessError as error:
        sys.exit(f"Failed under Wine: {error}")
