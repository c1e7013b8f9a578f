"""Options that several commands share.

Each command imports its part of the core when it runs, so that `--help` and the window start fast.
"""

from typing import Annotated

import typer

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME_OR_PATH",
        help="A model's name or folder. Default: m2unet.",
    ),
]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda, cuda:N or mps.")]
