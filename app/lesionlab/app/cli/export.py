"""`lesionlab export`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.progress import progress_bar
from lesionlab.core.errors import LesionLabError

FORMAT_HELP = (
    "masks, overlays, coco, labelme, labelme-polygons, yolo, cvat, cvat-xml, nnunet, "
    "dicom-seg, csv or report."
)


def export(
    folder: Annotated[Path, typer.Argument(help="A folder that has been reviewed.")],
    format_name: Annotated[str, typer.Option("--format", help=FORMAT_HELP)],
    output: Annotated[
        Path,
        typer.Option(
            "-o", "--output", help="A new folder, or a .json, .zip, .xml, .csv or .html file."
        ),
    ],
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Also drafts, edited and flagged masks.")
    ] = False,
    images: Annotated[
        bool, typer.Option("--images", help="Add the images to masks, coco or cvat.")
    ] = False,
    anonymise: Annotated[
        bool, typer.Option("--anonymise", "--anonymize", help="Neutral names; no notes or dates.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier export.")
    ] = False,
    reader: Annotated[
        str | None,
        typer.Option("--reader", metavar="NAME", help="This reader's masks, not the final ones."),
    ] = None,
) -> None:
    """Write a study's reviewed masks for other tools."""
    from lesionlab.core.exchange import exporting
    from lesionlab.core.review.review import Review

    review = Review(folder, unblinded=True)
    if not review.finds_study():
        raise LesionLabError(f"{folder} has no study. Review or import its masks first.")
    options = exporting.ExportOptions(
        format_name, output, unreviewed, images, anonymise, overwrite, reader
    )
    with progress_bar("Exporting") as advance:
        result = review.transfers.export(options, advance)
    print(*result.lines, sep="\n")
    raise typer.Exit(1 if result.failures else 0)
