"""`lesionlab segment`."""

import os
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
    share_array: Annotated[
        bool,
        typer.Option("--share-array", help="Share INPUT out among the tasks of a Slurm array."),
    ] = False,
) -> None:
    """Write a mask for every image under INPUT. Run again, it does only what is missing."""
    from lesionlab.core.batch.outputs import Outputs
    from lesionlab.core.batch.segmenting import Batch, Settings
    from lesionlab.core.batch.workers import ARRAY_SIZE, this_worker
    from lesionlab.core.models.library import find_model

    outputs = Outputs(output, overlays, probabilities)
    worker = this_worker(shares_array=share_array)
    if ARRAY_SIZE in os.environ and not share_array:
        say("This task does all of INPUT. To share it out among the array, pass --share-array.")
    batch = Batch(source, Settings(find_model(model), outputs, device, overwrite, worker))
    for line in batch.passed_over if worker.rank == 0 else ():
        say(line)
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
    for name, cause in batch.video_failures.items():
        say(f"Failed: the overlay video of {name}: {cause}")
    where = (
        f"See {output / 'results.csv'}."
        if batch.failures_in_table is not None
        else "The last worker writes the table."
    )
    say(f"{done - failed - kept} segmented, {kept} already done, {failed} failed. {where}")
    # Only the last worker reports failures: torchrun ends every worker as soon as one fails.
    raise typer.Exit(
        1 if batch.failures_in_table or (batch.video_failures and worker.total == 1) else 0
    )
