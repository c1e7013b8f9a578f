"""Tries the program from end to end: python3 packaging/smoke.py [PROGRAM].

Without PROGRAM, a built or installed one, it tries this Python's LesionLab. The user's folders and
the images' folder have accents and Chinese in their names.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOME, IMAGES = "Zoë Müller 王芳", "Coloscopie été 结肠镜"
FORMATS = {"coco": "out.json", "csv": "out.csv", "yolo": "yolo", "report": "report.html"}
PATIENCE = 1200  # seconds for each step, so that a hang is a failure


def main(frozen: Path | None) -> None:
    program = window = [sys.executable, "-m", "lesionlab.app"]
    if frozen:
        beside = frozen.with_stem("lesionlab-window")
        program, window = [frozen], [beside if beside.exists() else frozen]

    def run(*arguments: object, program: list = program) -> str:
        start = time.monotonic()
        command = list(map(str, [*program, *arguments]))
        done = subprocess.run(command, cwd=home, timeout=PATIENCE, capture_output=True)
        said = (done.stdout + done.stderr).decode(errors="replace")
        print(f"{arguments[0]}: {time.monotonic() - start:.0f} s", flush=True)
        # The log is empty unless something went wrong, such as a fast path that did not start.
        logged = "".join(each.read_text("utf-8") for each in home.glob("lesionlab.log"))
        if done.returncode or logged:
            sys.exit(f"{said}\n{logged}\nThe smoke test failed, with status {done.returncode}.")
        return said

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        home, images = Path(name, HOME), Path(name, IMAGES)
        home.mkdir()
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        os.environ.update(LESIONLAB_HOME=str(home), LESIONLAB_CACHE=str(home / "cache"))
        run("rehearse", images, program=window)
        run("segment", images, "-o", "drafts", "--model", "fine-tuned-1", "--device", "cpu")
        if HOME not in run("models"):
            sys.exit("The list of models has lost the name of their folder.")
        for format_name, output in FORMATS.items():
            run("export", images, "--format", format_name, "-o", output)
        if frozen:  # the tests run it from the source
            run("import", images, "drafts")
            print(run("doctor"))
    print("The smoke test passed.")


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
