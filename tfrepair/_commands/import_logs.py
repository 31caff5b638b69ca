"""`import`: write another kind of training log as event files."""

import os
from typing import TYPE_CHECKING, Literal, get_args

from tfrepair._base.options import (
    PathLike,
    SharedOptions,
    one_of,
    options,
    reads_logs,
)
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._engine.tasks import WriteRun, do_nothing
from tfrepair._storage.output.outputs import open_output

if TYPE_CHECKING:
    from typing_extensions import Unpack

Format = Literal["keras", "lightning", "huggingface", "kaldi"]
_OTHER_NAMES = {
    "keras-csv": "keras",
    "lightning-csv": "lightning",
    "hf": "huggingface",
    "hugging-face": "huggingface",
    "trainer-state": "huggingface",
}


@reads_logs
def import_logs(
    path: PathLike,
    out: PathLike,
    *,
    source: Format | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
    **shared: "Unpack[SharedOptions]",
) -> Report:
    """Write the true history of a Keras, Lightning, Hugging Face or Kaldi log as event files.

    The format is recognised by content unless `source` names it. These logs have no clock, so row
    N gets the wall time of N seconds after 1970 began. Raises TfrepairError, with nothing written,
    if `path` is no such log or the folder `out` is refused.
    """
    from tfrepair._engine.importers.sources import open_imported

    chosen = options(**shared)
    named = source and one_of(
        "the format", _OTHER_NAMES.get(source.lower(), source), get_args(Format)
    )
    with open_imported(
        os.fspath(path), chosen, format=named, exact=False, progress=progress
    ) as imported:
        runs = [imported.run]
        if dry_run:
            return report_of(process(runs, chosen, do_nothing))
        with open_output(out, runs=runs, overwrite=overwrite, gets_event_files=True) as output:
            (outcome,) = process(runs, chosen, WriteRun(output.sink))
            if outcome.value is not None:
                output.publish(outcome.value)
            return report_of([outcome])
