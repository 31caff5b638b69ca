"""Plans every run and hands it to a task, on as many cores as pay off. Results keep their order."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import Options
from tfrepair._base.progress import Progress, advancing
from tfrepair._base.words import some_of
from tfrepair._base.workers import Work, run_all
from tfrepair._engine.outcome import Outcome, failure
from tfrepair._format.file_names import writer_of
from tfrepair._history import FileScan, RunPlan, RunState, plan_run, purge_family, scan_run
from tfrepair._storage.runs import SPLIT_OFF, Run
from tfrepair._storage.urls import is_remote

Value = TypeVar("Value")
Task = Callable[[RunPlan, Work], Value]
"""Does a command's work for one run. It must be picklable, and so must what it returns."""


def process(
    runs: Sequence[Run],
    options: Options,
    task: Task[Value],
    progress: Progress | None = None,
    passes: int = 1,
) -> list[Outcome[Value]]:
    """The outcome of each run that `options` selects. One run's failure stops no other.

    `passes` is 2 for a task that goes over the bytes again, and tells `Work.advance` so.
    """
    families = selected_families(runs, options)
    sizes = [sum(run.size for run in family) for family in families]
    job = _FamilyJob(options, task)
    advance = advancing(progress, passes * sum(sizes))
    if options.scheduler and not any(run.source_map for run in runs):  # those are on this host
        from tfrepair._engine.cluster import run_on_cluster

        done = run_on_cluster(options.scheduler, job, families, sizes, advance, passes)
    else:
        remote = any(map(is_remote, {run.path for run in runs}))
        done = run_all(job, families, sizes, options.jobs, advance, passes, remote)
    outcomes = [outcome for family in done for outcome in family]
    if len(outcomes) > len(families):
        place = {(run.path, run.name): index for index, run in enumerate(runs)}
        outcomes.sort(key=lambda outcome: place[outcome.report.path, outcome.report.name])
    return outcomes


def selected_families(runs: Sequence[Run], options: Options) -> list[list[Run]]:
    """`--run` filters the output, never the evidence, so a family is read whole."""
    families = [f for f in families_of(runs) if any(options.selects(run.name) for run in f)]
    if not families:
        names = some_of([run.name for run in runs])
        raise TfrepairError(f"no run matches {some_of(options.runs)}; the runs are {names}")
    return families


def families_of(runs: Sequence[Run]) -> list[list[Run]]:
    """Group each run with those below it that one of its processes also wrote."""
    families: list[list[Run]] = []
    known: dict[tuple[str, str], tuple[Run, list[Run]]] = {}
    processes: dict[tuple[str, str], set[object]] = {}

    def processes_of(run: Run) -> set[object]:
        if (run.path, run.name) not in processes:
            found: set[object] = {writer_of(file.base_name).process for file in run.files}
            processes[run.path, run.name] = (
                set() if SPLIT_OFF.fullmatch(run.name) else found - {None}
            )
        return processes[run.path, run.name]

    for run in runs:
        above = (known[key] for key in _folders_above(run) if key in known)
        family = next((f for parent, f in above if processes_of(parent) & processes_of(run)), None)
        if family is None:
            families.append(family := [])
        family.append(run)
        known[run.path, run.name] = run, family
    return families


def _folders_above(run: Run) -> Iterator[tuple[str, str]]:
    name = run.name
    while name != ".":
        name = posixpath.dirname(name) or "."
        yield run.path, name


_FAILURES = (TfrepairError, OSError, MemoryError)


class _FamilyJob(Generic[Value]):
    def __init__(self, options: Options, task: Task[Value]) -> None:
        self.options, self.task = options, task

    def __call__(self, family: Sequence[Run], work: Work) -> list[Outcome[Value]]:
        outcomes: list[Outcome[Value]] = []
        scanned: list[tuple[Run, list[FileScan]]] = []
        for run in family:
            try:
                if run.failure:
                    raise TfrepairError(run.failure)
                scanned.append((run, scan_run(run, work.threads, work.advance)))
            except _FAILURES as error:
                outcomes.append(failure(run, explain(error)))
        try:
            states = purge_family(scanned, self.options)
        except _FAILURES as error:
            states = []
            outcomes += (failure(run, explain(error)) for run, _ in scanned)
        for state in states:
            if self.options.selects(state.run.name):
                outcomes.append(self._finish(state, work))
        return [outcome for outcome in outcomes if self.options.selects(outcome.report.name)]

    def _finish(self, state: RunState, work: Work) -> Outcome[Value]:
        try:
            plan = plan_run(state, self.options)
            if state.run.source_map:
                plan = state.run.source_map(plan)
            value = self.task(plan, work)
        except _FAILURES as error:
            return failure(state.run, explain(error))
        return Outcome(plan.report, plan.findings, value)
