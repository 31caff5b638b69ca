"""`check`: report what is wrong, and change nothing."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from tfrepair._base.options import (
    PathLike,
    SharedOptions,
    as_tuple,
    options,
    reads_logs,
)
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report
from tfrepair._base.workers import Work
from tfrepair._commands.check.rules import checked_ids, missing_tags, regrade
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._history import RunPlan

if TYPE_CHECKING:
    from typing_extensions import Unpack


@reads_logs
def check(
    path: PathLike | Iterable[PathLike],
    *,
    ignore: str | Iterable[str] | None = None,
    error: str | Iterable[str] | None = None,
    require_tag: str | Iterable[str] | None = None,
    progress: Progress | None = None,
    **shared: "Unpack[SharedOptions]",
) -> Report:
    """Report what is wrong with the logs under one path or several.

    Findings whose ids are in `ignore` are left out, and those in `error` become errors. A run gets
    `missing-tag` for each glob in `require_tag` that none of its tags matches. `run` holds globs
    that choose the runs to report. `progress` is called with the bytes done and their total.
    Raises TfrepairError if there are no logs to check.
    """
    chosen = options(**shared)
    ignored, errors = checked_ids(ignore, error)
    task = partial(_examine, tuple(dict.fromkeys(as_tuple(require_tag))))
    with open_runs(path, chosen, progress) as runs:
        report = report_of(process(runs, chosen, task, progress))
    return Report(report.runs, regrade(report.findings, ignored, errors))


def _examine(required_tags: tuple[str, ...], plan: RunPlan, work: Work) -> None:
    if required_tags:
        plan.findings.extend(missing_tags(plan, required_tags))
