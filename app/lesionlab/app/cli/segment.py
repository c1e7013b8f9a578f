"""`lesionlab segment`."""

from pathlib import Path
from typing import Annotated

import typer

from lesionlab.app.cli.options import DeviceOption, ModelOption
from lesionlab.app.cli.progress import progress_bar, say


def segment(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="A folder, an image or a video.")],
    output: Annotated[Path, typer.Option("-o", "--output", help="Gets masks/ and results.csv.")],
    model: ModelOption = None,
    device: DeviceOption = "auto",
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also write outlined pictures and videos.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write probability maps.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace another model's results.")
    ] = False,
) -> None:
    """Write a mask for every image under INPUT. Run again, it does only what is missing."""
    from lesionlab.core.batch.outputs import Outputs
    from lesionlab.core.batch.segmenting import Batch, Settings
    from lesionlab.core.batch.workers import this_worker
    from lesionlab.core.models.library import find_model

    outputs = Outputs(output, overlays, probabilities)
    batch = Batch(source, Settings(find_model(model), outputs, device, overwrite, this_worker()))
    done = failed = kept = 0
    total = len(batch.names)
    with progress_bar("Segmenting") as advance:
        for record, is_new in batch.run():
            if record.frame == 0:
                total += (record.frames or 1) - 1
            if not record.is_ok:
                say(f"Failed: {record.image}: {record.message}")
            done, failed, kept = done + 1, failed + (not record.is_ok), kept + (not is_new)
            advance(done, total)
    where = (
        f"See {output / 'results.csv'}."
        if batch.failures_in_table is not None
        else "The last worker writes the table."
    )
    say(f"{done - failed - kept} segmented, {kept} already done, {failed} failed. {where}")
    # Only the last worker reports failures: torchrun ends every worker as soon as one fails.
    raise typer.Exit(1 if batch.failures_in_table else 0)
