"""Tries a built or installed program from end to end: python3 packaging/smoke.py PROGRAM."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FORMATS = {"coco": "out.json", "yolo": "yolo", "report": "report.html"}


def has_draft(folder: Path) -> bool:
    logs = folder.glob(".lesionlab/records/*.revisions")
    return any(b'"kind":"draft"' in log.read_bytes() for log in logs)


def window_drafts(program: Path, demo: Path) -> None:
    beside = program.with_stem("lesionlab-window")
    with subprocess.Popen([beside if beside.exists() else program, "demo"]) as window:
        deadline = time.monotonic() + 120
        while not has_draft(demo) and window.poll() is None and time.monotonic() < deadline:
            time.sleep(0.2)
        drafted = has_draft(demo)
        window.kill()
    if not drafted:
        sys.exit("The window made no draft.")


def main(program: Path) -> None:
    def run(*arguments: object) -> None:
        subprocess.run([program, *map(str, arguments)], check=True, cwd=scratch)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        os.environ.update(LESIONLAB_HOME=name, LESIONLAB_CACHE=str(scratch / "cache"))
        demo = scratch / "Synthetic demo"
        run("doctor")
        window_drafts(program, demo)
        for image in sorted(demo.glob("*.jpg"))[4:]:  # the fewest that fine-tuning takes
            image.unlink()
        run("segment", demo, "-o", "drafts")
        run("import", demo, "drafts", "--accepted")
        run("finetune", demo, "-o", "model")
        run("segment", demo, "-o", "again", "--model", "model", "--device", "cpu")
        for format_name, output in FORMATS.items():
            run("export", demo, "--format", format_name, "-o", output)
        if (log := scratch / "lesionlab.log").exists():  # such as a fast path that did not start
            sys.exit(log.read_text("utf-8"))
    print("The smoke test passed.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
