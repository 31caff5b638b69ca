"""`repair`: write a clean copy."""

import os
from typing import TYPE_CHECKING

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import (
    PathLike,
    SharedOptions,
    options,
    reads_logs,
)
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report
from tfrepair._engine.inputs import is_imported, open_runs
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._engine.tasks import WriteRun, do_nothing, names_of, process_with_orphans
from tfrepair._storage.output.outputs import open_output

if TYPE_CHECKING:
    from typing_extensions import Unpack


@reads_logs
def repair(
    path: PathLike,
    out: PathLike,
    *,
    overwrite: bool = False,
    dry_run: bool = False,
    keep_orphans: bool = False,
    progress: Progress | None = None,
    **shared: "Unpack[SharedOptions]",
) -> Report:
    """Write the true history of the logs under `path` to the folder `out`.

    The report describes the input. A run that cannot be read or written gets a `run-failed`
    finding and stops no other. Raises TfrepairError, with nothing written, if there are no logs
    or `out` is refused. `keep_orphans` puts each orphaned tail in a child run `orphans-N`.
    """
    chosen = options(**shared)
    path = os.fspath(path)
    if is_imported(path):
        if keep_orphans:
            raise TfrepairError(f"{path}: --keep-orphans works only on event files")
        from tfrepair._commands.repair.tables import repair_csv

        return repair_csv(
            path, out, options=chosen, overwrite=overwrite, dry_run=dry_run, progress=progress
        )
    with open_runs(path, chosen, progress) as runs:
        if dry_run and keep_orphans:
            return report_of(process_with_orphans(runs, chosen, names_of, progress, 1))
        if dry_run:
            return report_of(process(runs, chosen, do_nothing, progress))
        processor = process_with_orphans if keep_orphans else process
        with open_output(out, runs=runs, overwrite=overwrite, gets_event_files=True) as output:
            outcomes = processor(runs, chosen, WriteRun(output.sink), progress, 2)
            if not all(outcome.failed for outcome in outcomes):
                output.publish(name for outcome in outcomes for name in outcome.value or ())
            return report_of(outcomes)
