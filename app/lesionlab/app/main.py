"""The `lesionlab` program: with a command it runs that, and otherwise opens the window."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli import (
    agreement,
    decode,
    derive,
    doctor,
    erase,
    evaluate,
    export,
    fields,
    finetune,
    import_masks,
    models,
    patients,
    protocol,
    restore,
    segment,
    train,
    verdict,
)
from lesionlab.core.errors import LesionLabError
from lesionlab.core.system.log import describe, start_logging

QUIET_DEPENDENCIES = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENCV_LOG_LEVEL": "OFF",
    "OPENCV_FFMPEG_LOGLEVEL": "-8",
}
# OpenMP's threads spin while they wait, and so run ten times slower once a core is shared.
SHARE_THE_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}
HELP = """Outline lesions in endoscopy and dermoscopy images, review the masks, and fine-tune.

A research tool, not a medical device. It does not diagnose.

\b
Examples:
  lesionlab                              open the window
  lesionlab photos                       review the folder "photos"
  lesionlab demo                         try it on synthetic images
  lesionlab segment photos -o results    write a mask for every image
  lesionlab evaluate dataset --json      score the model on images/ and masks/
  lesionlab finetune photos -o clinic    learn from the reviewed masks
  lesionlab export photos --format coco -o photos.json
"""

program = typer.Typer(
    help=HELP,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lesionlab {version('lesionlab')}")
        raise typer.Exit


@program.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def open_window(
    folder: Annotated[Path | None, typer.Argument(help="Images to review.")] = None,
) -> None:
    """Open the window. The word "open" may be left out."""
    if folder and not folder.exists():
        raise LesionLabError(f"'{folder}' is neither a folder nor a command. See lesionlab --help.")
    from lesionlab.app.gui.application import run_window

    raise typer.Exit(run_window(folder))


def demo() -> None:
    """Open the window on synthetic images."""
    from lesionlab.core.synthetic import write_demo
    from lesionlab.core.system.locations import demo_folder

    write_demo(demo_folder())
    open_window(demo_folder())


def rehearse(folder: Path) -> None:
    """Review synthetic images in a new folder and fine-tune on them, as the smoke test does."""
    from lesionlab.app.gui import rehearsal

    rehearsal.rehearse(folder)


COMMANDS = {
    "open": open_window,
    "demo": demo,
    "segment": segment.segment,
    "evaluate": evaluate.evaluate,
    "finetune": finetune.finetune,
    "verdict": verdict.verdict,
    "train": train.train,
    "import": import_masks.import_masks,
    "patients": patients.patients,
    "fields": fields.fields,
    "protocol": protocol.protocol,
    "agreement": agreement.agreement,
    "export": export.export,
    "restore": restore.restore,
    "erase": erase.erase,
    "models": models.models,
    "doctor": doctor.doctor,
}
# The program runs these for itself.
HIDDEN_COMMANDS = {"derive": derive.derive, "decode": decode.decode, "rehearse": rehearse}
COMMANDS |= HIDDEN_COMMANDS
for _name, _command in COMMANDS.items():
    program.command(_name, hidden=_name in HIDDEN_COMMANDS)(_command)  # type: ignore[type-var]


def main(arguments: list[str] | None = None) -> None:
    os.environ.update(QUIET_DEPENDENCIES | SHARE_THE_CORES | dict(os.environ))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a file's name must not crash a summary
            # Into a pipe or a file, Windows writes a code page, which lacks most names.
            is_code_page = os.name == "nt" and "PYTHONIOENCODING" not in os.environ
            stream.reconfigure(
                encoding="utf-8" if is_code_page else None, errors="backslashreplace"
            )
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments or not (arguments[0] in COMMANDS or arguments[0].startswith("-")):
        arguments = ["open", *arguments]
    start_logging()
    try:
        program(arguments, prog_name="lesionlab")
    except Exception as error:
        print(f"Error: {describe(error)}", file=sys.stderr)
        sys.exit(2)
