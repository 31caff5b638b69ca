"""`repair`: write a clean copy."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tfrepair._check import do_nothing
from tfrepair._history.plan import RunPlan
from tfrepair._history.stream import OutputFile
from tfrepair._inputs import open_runs
from tfrepair._options import PathLike, Purge, Rerun, options
from tfrepair._output.base import Part, Sink
from tfrepair._output.outputs import open_output
from tfrepair._pipeline import process, report_of
from tfrepair._progress import Advance, Progress
from tfrepair._report import Report
from tfrepair._storage.base import relative
from tfrepair._threads import map_in_order
from tfrepair._workers import LARGE_JOB, Work

_PROGRESS_STEP = 64 << 20


def repair(
    path: PathLike,
    out: PathLike,
    *,
    purge: Purge = "auto",
    rerun: Rerun = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write the true history of the logs under `path` to the folder `out`.

    The report describes the input. A run that cannot be read or written gets a `run-failed`
    finding and stops no other. Raises TfrepairError, with nothing written, if there are no logs
    or `out` is refused.
    """
    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs, scheduler=scheduler)
    with open_runs(os.fspath(path)) as runs:
        if dry_run:
            return report_of(process(runs, chosen, do_nothing, progress))
        with open_output(out, runs=runs, overwrite=overwrite, gets_event_files=True) as output:
            outcomes = process(runs, chosen, WriteRun(output.sink), progress, passes=2)
            if not all(outcome.failed for outcome in outcomes):
                output.publish(name for outcome in outcomes for name in outcome.value or ())
            return report_of(outcomes)


@dataclass(frozen=True)
class WriteRun:
    """The task that writes a run's event files and sidecars, and returns their names."""

    sink: Sink

    def __call__(self, plan: RunPlan, work: Work) -> list[str]:
        files = [(output.name, file) for output in plan.outputs for file in output.files]
        with self.sink.unit() as unit:

            def write(item: tuple[str, OutputFile]) -> None:
                folder, file = item
                parts = _with_progress(file.parts(), work.advance) if work.advance else file.parts()
                unit.assemble(relative(folder, file.name), file.source, parts)

            threads = work.threads if plan.run.size >= LARGE_JOB else 1
            list(map_in_order(write, files, threads))
            for sidecar in plan.run.sidecars:
                unit.assemble(sidecar.name, sidecar, [(0, sidecar.size)])
        return unit.names


def _with_progress(parts: Iterable[Part], advance: Advance) -> Iterator[Part]:
    for part in parts:
        if isinstance(part, bytes):
            yield part
            advance(len(part))
            continue
        for start in range(*part, _PROGRESS_STEP):
            end = min(start + _PROGRESS_STEP, part[1])
            yield start, end
            advance(end - start)
