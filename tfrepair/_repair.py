"""`repair`: write a clean copy."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tfrepair._check import do_nothing
from tfrepair._errors import TfrepairError
from tfrepair._history.plan import RunPlan
from tfrepair._history.stream import OutputFile
from tfrepair._inputs import is_imported, open_runs
from tfrepair._logdir import Run, is_event_file
from tfrepair._options import Options, PathLike, Purge, Rerun, options
from tfrepair._output.base import Part, Sink
from tfrepair._output.outputs import open_output
from tfrepair._pipeline import Outcome, Task, process, report_of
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
    keep_orphans: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write the true history of the logs under `path` to the folder `out`.

    The report describes the input. A run that cannot be read or written gets a `run-failed`
    finding and stops no other. Raises TfrepairError, with nothing written, if there are no logs
    or `out` is refused. `keep_orphans` puts each orphaned tail in a child run `orphans-N`.
    """
    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs, scheduler=scheduler)
    path = os.fspath(path)
    if is_imported(path):
        if keep_orphans:
            raise TfrepairError(f"{path}: --keep-orphans works only on event files")
        from tfrepair._imports.repair_csv import repair_csv

        return repair_csv(
            path, out, options=chosen, overwrite=overwrite, dry_run=dry_run, progress=progress
        )
    with open_runs(path, progress) as runs:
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


@dataclass(frozen=True)
class WriteRun:
    """The task that writes a run's event files and sidecars, and returns their names."""

    sink: Sink

    def __call__(self, plan: RunPlan, work: Work) -> list[str]:
        files = [(output.name, file) for output in plan.outputs for file in output.files]
        threads = threads_for(plan, work)
        with self.sink.unit() as unit:

            def write(item: tuple[str, OutputFile]) -> None:
                folder, file = item
                # Each file gets its share of the threads, rounded up so that none idles at the end.
                share = math.ceil(threads * file.source.size / max(plan.run.size, 1))
                name, parts = relative(folder, file.name), parts_of(file, work)
                unit.assemble(name, file.source, parts, share)

            list(map_in_order(write, files, threads))
            for sidecar in plan.run.sidecars:
                unit.assemble(sidecar.name, sidecar, [(0, sidecar.size)])
        return unit.names


def names_of(plan: RunPlan, work: Work) -> list[str]:
    """The task that only names the event files of a run."""
    return [relative(output.name, file.name) for output in plan.outputs for file in output.files]


def process_with_orphans(
    runs: Sequence[Run],
    options: Options,
    task: Task[list[str]],
    progress: Progress | None,
    passes: int,
) -> list[Outcome[list[str]]]:
    """Like `process`, but the task also gets the runs `orphans-N`, and the reports list them."""
    outcomes = process(runs, options, _WithOrphans(task), progress, passes)
    for outcome in outcomes:
        listed = outcome.report.outputs
        written = {name for name in outcome.value or () if is_event_file(name.rpartition("/")[2])}
        outputs = (*listed, *sorted(written.difference(listed)))
        outcome.report = replace(outcome.report, outputs=outputs)
    return outcomes


@dataclass(frozen=True)
class _WithOrphans:
    task: Task[list[str]]

    def __call__(self, plan: RunPlan, work: Work) -> list[str]:
        from tfrepair._orphans import with_orphans

        return self.task(with_orphans(plan), work)


def threads_for(plan: RunPlan, work: Work) -> int:
    return work.threads if plan.run.size >= LARGE_JOB else 1


def parts_of(file: OutputFile, work: Work) -> Iterator[Part]:
    return _with_progress(file.parts(), work.advance) if work.advance else file.parts()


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
