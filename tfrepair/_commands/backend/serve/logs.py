"""The replies for a log directory, kept up to date as it grows."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tfrepair._base.errors import explain
from tfrepair._base.options import Options
from tfrepair._base.words import quoted
from tfrepair._commands.backend.fixtures.current import MediaTimes, run_catalog
from tfrepair._commands.backend.fixtures.listings import PLUGINS, listings
from tfrepair._commands.backend.fixtures.replies import Catalog, later
from tfrepair._commands.backend.fixtures.sample import Recipe, RunSample
from tfrepair._commands.backend.fixtures.sampler import Sampler, SampleRuns
from tfrepair._commands.backend.serve import lacking
from tfrepair._engine.follower import FAILURES, Follower, runs_at_start
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process, selected_families
from tfrepair._history import RunPlan
from tfrepair._storage.runs import Run

Warn = Callable[[str], None]


class _Served(NamedTuple):
    """A run of the repaired log."""

    sample: RunSample
    catalog: Catalog


def read_once(path: str, recipe: Recipe, options: Options, warn: Warn) -> Catalog:
    with open_runs(path, options) as runs:
        outcomes = process(runs, options, SampleRuns(recipe))
    for finding in report_of(outcomes).findings:
        if finding.id == "run-failed":
            warn(_failure(finding.run, finding.message))
    samples = (sample for outcome in outcomes for sample in outcome.value or ())
    served = [_Served(sample, run_catalog(sample)) for sample in samples]
    selected = (run for run in runs if options.selects(run.name))
    catalog, warnings = _whole_catalog(path, selected, served)
    for warning in warnings:
        warn(warning)
    return catalog


def _failure(run: str | None, cause: str) -> str:
    return f"the run {quoted(run or '.')} could not be read: {cause}"


def _whole_catalog(
    path: str, runs: Iterable[Run], served: Sequence[_Served]
) -> tuple[Catalog, list[str]]:
    """Every reply, and a warning for each dashboard that has data but is not served."""
    samples = [run.sample for run in served]
    catalog = listings(samples, path)
    for run in served:
        catalog |= run.catalog
    plugins = lacking.with_data_in(runs, samples)
    catalog[PLUGINS] = later(lacking.with_pages, catalog[PLUGINS], plugins)
    return catalog, [text for text in map(lacking.explanation, plugins) if text]


class LiveLogs:
    """Each warning is given once, and again only if its cause has gone in between."""

    def __init__(self, path: str, recipe: Recipe, options: Options, warn: Warn) -> None:
        self._path, self._recipe, self._options, self._warn = path, recipe, options, warn
        self._follower = Follower(path, options)
        # Both by the run in PATH, and then by the run that is served.
        self._samplers: dict[str, dict[str, Sampler]] = {}
        self._served: dict[str, dict[str, _Served]] = {}
        self._media: dict[str, MediaTimes] = {}  # by the run that is served
        self._warned: dict[str, set[str]] = {}  # by topic

    def load(self) -> Catalog:
        """Raises TfrepairError if PATH is unfit. A folder with no logs yet is served empty."""
        if runs := runs_at_start(self._path, self._options):
            selected_families(runs, self._options)
        return self.poll() or self._catalog()

    def poll(self) -> Catalog | None:
        """The new catalog, if anything has changed. What cannot be read stays as it was."""
        try:
            return self._catalog() if self._update() else None
        except FAILURES as error:
            self._report("runs", [explain(error)])
            return None

    def _update(self) -> bool:
        changed, vanished, failed = self._follower.poll()
        for name in vanished:
            self._samplers.pop(name, None)
            self._served.pop(name, None)
        for plan in changed:
            try:
                self._resample(plan)
            except FAILURES as error:
                failed[plan.run.name] = explain(error)
                self._follower.plan_again(plan.run.name, explain(error))
        self._report("runs", [_failure(run, cause) for run, cause in failed.items()])
        return bool(changed or vanished)

    def _resample(self, plan: RunPlan) -> None:
        known = self._samplers.get(plan.run.name, {})
        samplers = {run.name: known.get(run.name) or Sampler(self._recipe) for run in plan.outputs}
        self._samplers[plan.run.name] = samplers
        samples = {run.name: samplers[run.name].update(run) for run in plan.outputs}
        self._served[plan.run.name] = {
            name: _Served(sample, run_catalog(sample, self._media.setdefault(name, {})))
            for name, sample in samples.items()
        }

    def _catalog(self) -> Catalog:
        runs = (run for run in self._follower.runs if run.name in self._served)
        served = [each for of_run in self._served.values() for each in of_run.values()]
        catalog, warnings = _whole_catalog(self._path, runs, served)
        self._report("dashboards", warnings)
        return catalog

    def _report(self, topic: str, warnings: Iterable[str]) -> None:
        before, self._warned[topic] = self._warned.get(topic, set()), set(warnings)
        for warning in sorted(self._warned[topic] - before):
            self._warn(warning)
