"""Opens OUT, processes the runs, and publishes what they wrote. Every command with `-o` does so.

with open_publication(out, runs, options, overwrite=False, gets_event_files=True) as publication:
    outcomes = publication.process(WriteRun(publication.sink), progress)
    return publication.publish(outcomes, names_in(outcomes))
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from tfrepair._base.options import Options, PathLike
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report, finding, junk_runs
from tfrepair._base.words import quoted, some_of
from tfrepair._engine.outcome import Outcome, report_of
from tfrepair._engine.pipeline import Task, process
from tfrepair._engine.tasks import WriteRun, names_of
from tfrepair._format.rewrite import version_record
from tfrepair._storage.base import parent_of
from tfrepair._storage.output.base import Output
from tfrepair._storage.output.outputs import open_output
from tfrepair._storage.runs import Run

Value = TypeVar("Value")

_BLANK_FILE_SIZE = len(version_record(1.0))


def write_runs(
    out: PathLike | None,
    runs: Sequence[Run],
    options: Options,
    *,
    overwrite: bool,
    progress: Progress | None = None,
) -> Report:
    """Write the repaired runs to `out` as event files; with None, only say what that would do."""
    if out is None:
        return report_of(process(runs, options, names_of, progress, 1))
    with open_publication(
        out, runs, options, overwrite=overwrite, gets_event_files=True
    ) as publication:
        outcomes = process(runs, options, WriteRun(publication.sink), progress, 2)
        return publication.publish(outcomes, names_in(outcomes))


def names_in(outcomes: Iterable[Outcome[list[str]]]) -> Iterator[str]:
    """The files that a task such as `WriteRun` wrote."""
    return (name for outcome in outcomes for name in outcome.value or ())


@contextmanager
def open_publication(
    out: PathLike, runs: Sequence[Run], options: Options, *, overwrite: bool, gets_event_files: bool
) -> Iterator["Publication"]:
    """Refuses an OUT that is unsafe for these runs. Nothing in it changes before `publish`."""
    with open_output(
        out, runs=runs, overwrite=overwrite, gets_event_files=gets_event_files
    ) as output:
        yield Publication(output, runs, options)


class Publication:
    """An OUT that is being written. Tasks and commands write through `sink`."""

    def __init__(self, output: Output, runs: Sequence[Run], options: Options) -> None:
        self.sink = output.sink
        self._output, self._runs, self._options = output, runs, options

    def process(self, task: Task[Value], progress: Progress | None) -> list[Outcome[Value]]:
        """The outcome of each run, for a task that goes over its bytes a second time."""
        return process(self._runs, self._options, task, progress, 2)

    def publish(
        self,
        outcomes: Sequence[Outcome[Any]],
        own: Iterable[str] = (),
        shared: Collection[str] = (),
    ) -> Report:
        """Make the files appear in place of the earlier output, but for what failed runs had there.

        Each of `own` holds one run's data, and lies in that run's folder. `shared` files may hold
        any run's, as a table of all runs does, or need one another, as fixtures do. So after a
        failure their earlier versions stay too. Changes `outcomes` to say what stayed.
        """
        own, earlier = list(own), self._output.earlier
        if blank := self._blank_runs_with_a_copy(outcomes, shared):
            own = [name for name in own if parent_of(name) not in blank]
            for outcome in outcomes:
                if outcome.report.name in blank:
                    _fail(outcome, "its files hold no events, so its earlier copy stays")
        failed = [outcome for outcome in outcomes if outcome.failed]
        if not failed:
            self._output.publish([*own, *shared])
        elif earlier and ((shared and not own) or self._may_be_part_of_a_job(failed)):
            _withhold(outcomes, failed[0])
        elif len(failed) < len(outcomes):
            stale = sorted(earlier.intersection(shared))
            kept = {*self._files_of(failed, outcomes), *stale}
            self._output.publish([*own, *set(shared).difference(stale)], kept)
            for outcome in failed if stale else ():
                _add_to_cause(outcome, f"the earlier {some_of(stale)} stayed, to keep its rows")
        return report_of(outcomes)

    def _blank_runs_with_a_copy(
        self, outcomes: Sequence[Outcome[Any]], shared: Collection[str]
    ) -> set[str]:
        """A crash or a fresh clone can leave of a run only empty files, zeros or LFS pointers.

        A run that never had records has as little in the earlier output as now, and is harmless.
        """
        blank = [each.report.name for each in outcomes if not (each.report.records or each.failed)]
        names, earlier = set(blank), self._output.earlier
        if not (blank and earlier):
            return set()
        if len(blank) == len(outcomes):
            return names if self._shrinking(earlier) else set()
        # An empty file is common at the top of a tree, and must not claim deleted runs below it.
        junk = {name for _, name in junk_runs(report_of(outcomes))}
        run_of = {
            name: run
            for name, run in self._earlier_runs(outcomes)
            if run in names and (run in junk or run == parent_of(name))
        }
        return {run_of[name] for name in self._shrinking(run_of.keys() - shared)}

    def _shrinking(self, names: Collection[str]) -> list[str]:
        """Those of these earlier files that hold data, and would become smaller or go."""
        sizes = self._output.sizes(names)
        return [name for name, (old, new) in sizes.items() if old > max(new, _BLANK_FILE_SIZE)]

    def _may_be_part_of_a_job(self, failed: Sequence[Outcome[Any]]) -> bool:
        """A folder that cannot be read is not joined, so any run may hold its earlier copy."""
        lost = {(outcome.report.path, outcome.report.name) for outcome in failed}
        return any(r.may_join and not r.joined and (r.path, r.name) in lost for r in self._runs)

    def _files_of(
        self, failed: Sequence[Outcome[Any]], outcomes: Sequence[Outcome[Any]]
    ) -> Iterator[str]:
        """What the earlier output holds of these runs, and of the child runs split off them."""
        lost = {outcome.report.name for outcome in failed}
        sidecars = {file.name for run in self._runs if run.name in lost for file in run.sidecars}
        for name, run in self._earlier_runs(outcomes):
            if run in lost or name in sidecars:
                yield name

    def _earlier_runs(self, outcomes: Sequence[Outcome[Any]]) -> Iterator[tuple[str, str]]:
        """Each file of the earlier output, and the nearest of these runs above it."""
        folders = {".", *(run.name for run in self._runs), *(o.report.name for o in outcomes)}
        for name in self._output.earlier:
            folder = parent_of(name)
            while folder not in folders:
                folder = parent_of(folder)
            yield name, folder


def _fail(outcome: Outcome[Any], cause: str) -> None:
    run = outcome.report = replace(outcome.report, outputs=())
    outcome.findings.append(finding("run-failed", cause, path=run.path, run=run.name))
    outcome.value = None


def _withhold(outcomes: Sequence[Outcome[Any]], first_failed: Outcome[Any]) -> None:
    """No run can be written without losing the failed one's earlier copy, so none is."""
    cause = next(found.message for found in first_failed.findings if found.id == "run-failed")
    message = (
        f"the earlier output stays, since this would lack {quoted(first_failed.report.name)} "
        f"({cause}); leave that run out with --run, or choose another folder"
    )
    for outcome in outcomes:
        if not outcome.failed:
            _fail(outcome, message)


def _add_to_cause(failed: Outcome[Any], remark: str) -> None:
    failed.findings = [
        replace(found, message=f"{found.message}; {remark}") if found.id == "run-failed" else found
        for found in failed.findings
    ]
