"""The replies for a log directory, kept up to date as it grows."""

from collections.abc import Callable
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import Options
from tfrepair._base.words import quoted
from tfrepair._commands.backend.fixtures.current import run_catalog
from tfrepair._commands.backend.fixtures.listings import listings
from tfrepair._commands.backend.fixtures.replies import Catalog
from tfrepair._commands.backend.fixtures.sample import Recipe, RunSample
from tfrepair._commands.backend.fixtures.sampler import Sampler, SampleRuns
from tfrepair._engine.follower import Follower
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process, selected_families
from tfrepair._history import RunPlan

Warn = Callable[[str], None]


def _failure(run: str | None, cause: str) -> str:
    return f"the run {quoted(run or '.')} could not be read: {cause}"


def read_once(path: str, recipe: Recipe, options: Options, warn: Warn) -> Catalog:
    with open_runs(path, options) as runs:
        outcomes = process(runs, options, SampleRuns(recipe))
    for finding in report_of(outcomes).findings:
        if finding.id == "run-failed":
            warn(_failure(finding.run, finding.message))
    samples = [sample for outcome in outcomes for sample in outcome.value or ()]
    catalog = listings(samples, path)
    for sample in samples:
        catalog |= run_catalog(sample)
    return catalog


class _Output(NamedTuple):
    sampler: Sampler
    sample: RunSample
    catalog: Catalog


class LiveLogs:
    def __init__(self, path: str, recipe: Recipe, options: Options, warn: Warn) -> None:
        self._path, self._recipe, self._options, self._warn = path, recipe, options, warn
        self._follower = Follower(path, options)
        self._runs: dict[str, dict[str, _Output]] = {}  # by input run, then by output run
        self._problems: set[str] = set()

    def load(self) -> Catalog:
        """Raises TfrepairError if there is nothing to serve."""
        self._update()
        selected_families(self._follower.runs, self._options)
        return self._catalog()

    def poll(self) -> Catalog | None:
        """The new catalog, if anything has changed. What cannot be read stays as it was."""
        try:
            return self._catalog() if self._update() else None
        except (TfrepairError, OSError, MemoryError) as error:
            self._report({explain(error)})
            return None

    def _update(self) -> bool:
        changed, vanished, failed = self._follower.poll()
        for name in vanished:
            self._runs.pop(name, None)
        for plan in changed:
            try:
                self._runs[plan.run.name] = self._resample(plan)
            except (TfrepairError, OSError, MemoryError) as error:
                failed[plan.run.name] = explain(error)
                self._follower.plan_again(plan.run.name)
        self._report({_failure(run, cause) for run, cause in failed.items()})
        return bool(changed or vanished)

    def _resample(self, plan: RunPlan) -> dict[str, _Output]:
        before, outputs = self._runs.get(plan.run.name, {}), {}
        for output in plan.outputs:
            sampler = (
                before[output.name].sampler if output.name in before else Sampler(self._recipe)
            )
            sample = sampler.update(output)
            outputs[output.name] = _Output(sampler, sample, run_catalog(sample))
        return outputs

    def _report(self, problems: set[str]) -> None:
        for problem in sorted(problems - self._problems):
            self._warn(problem)
        self._problems = problems

    def _catalog(self) -> Catalog:
        outputs = [output for run in self._runs.values() for output in run.values()]
        catalog = listings((output.sample for output in outputs), self._path)
        for output in outputs:
            catalog |= output.catalog
        return catalog
