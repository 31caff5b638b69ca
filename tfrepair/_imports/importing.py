"""`import`: write another kind of training log as event files."""

import os
from collections.abc import Iterable
from typing import Literal, get_args

from tfrepair._check import do_nothing
from tfrepair._options import PathLike, Purge, Rerun, one_of, options
from tfrepair._output.outputs import open_output
from tfrepair._pipeline import process, report_of
from tfrepair._progress import Progress
from tfrepair._repair import WriteRun
from tfrepair._report import Report

Format = Literal["keras", "lightning", "huggingface", "kaldi"]
_OTHER_NAMES = {
    "keras-csv": "keras",
    "lightning-csv": "lightning",
    "hf": "huggingface",
    "hugging-face": "huggingface",
    "trainer-state": "huggingface",
}


def import_logs(
    path: PathLike,
    out: PathLike,
    *,
    source: Format | None = None,
    purge: Purge = "auto",
    rerun: Rerun = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write the true history of a Keras, Lightning, Hugging Face or Kaldi log as event files.

    The format is recognised by content unless `source` names it. These logs have no clock, so row
    N gets the wall time of N seconds after 1970 began. Raises TfrepairError, with nothing written,
    if `path` is no such log or the folder `out` is refused.
    """
    from tfrepair._imports.sources import open_imported  # `--help` does not load numpy

    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs)
    named = source and one_of(
        "the format", _OTHER_NAMES.get(source.lower(), source), get_args(Format)
    )
    with open_imported(os.fspath(path), format=named, exact=False, progress=progress) as imported:
        runs = [imported.run]
        if dry_run:
            return report_of(process(runs, chosen, do_nothing))
        with open_output(out, runs=runs, overwrite=overwrite, gets_event_files=True) as output:
            (outcome,) = process(runs, chosen, WriteRun(output.sink))
            if outcome.value is not None:
                output.publish(outcome.value)
            return report_of([outcome])
