"""`check`: report what is wrong, and change nothing."""

from collections.abc import Iterable
from functools import partial

from tfrepair._gate.resumes import Outline, outline_of, resumed_elsewhere
from tfrepair._gate.rules import checked_ids, missing_tags, regrade
from tfrepair._history.plan import RunPlan
from tfrepair._inputs import open_runs
from tfrepair._options import PathLike, Purge, Rerun, as_tuple, options
from tfrepair._pipeline import process, report_of
from tfrepair._progress import Progress
from tfrepair._report import Report
from tfrepair._workers import Work


def check(
    path: PathLike | Iterable[PathLike],
    *,
    ignore: str | Iterable[str] | None = None,
    error: str | Iterable[str] | None = None,
    require_tag: str | Iterable[str] | None = None,
    purge: Purge = "auto",
    rerun: Rerun = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Report what is wrong with the logs under one path or several.

    Findings whose ids are in `ignore` are left out, and those in `error` become errors. A run gets
    `missing-tag` for each glob in `require_tag` that none of its tags matches. `run` holds globs
    that choose the runs to report. `progress` is called with the bytes done and their total.
    Raises TfrepairError if there are no logs to check.
    """
    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs, scheduler=scheduler)
    ignored, errors = checked_ids(ignore, error)
    task = partial(_examine, tuple(dict.fromkeys(as_tuple(require_tag))))
    with open_runs(path, progress) as runs:
        outcomes = process(runs, chosen, task, progress)
    report = report_of(outcomes)
    resumes = resumed_elsewhere((outcome.report, outcome.value or {}) for outcome in outcomes)
    return Report(report.runs, regrade([*report.findings, *resumes], ignored, errors))


def _examine(required_tags: tuple[str, ...], plan: RunPlan, work: Work) -> Outline:
    if required_tags:
        plan.findings.extend(missing_tags(plan, required_tags))
    return outline_of(plan)


def do_nothing(plan: RunPlan, work: Work) -> None:
    """The task of a command that only wants the report."""
