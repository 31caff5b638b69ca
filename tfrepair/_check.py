"""`check`: report what is wrong, and change nothing."""

from collections.abc import Iterable

from tfrepair._history.plan import RunPlan
from tfrepair._inputs import open_runs
from tfrepair._options import PathLike, Purge, Rerun, options
from tfrepair._pipeline import process, report_of
from tfrepair._progress import Progress
from tfrepair._report import Report
from tfrepair._workers import Work


def check(
    path: PathLike | Iterable[PathLike],
    *,
    purge: Purge = "auto",
    rerun: Rerun = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Report what is wrong with the logs under one path or several.

    `run` holds globs that choose the runs to report. `progress` is called with the bytes done and
    their total. Raises TfrepairError if there are no logs to check.
    """
    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs, scheduler=scheduler)
    with open_runs(path) as runs:
        return report_of(process(runs, chosen, do_nothing, progress))


def do_nothing(plan: RunPlan, work: Work) -> None:
    """The task of a command that only wants the report."""
