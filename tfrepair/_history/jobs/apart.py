"""For `merge`, where a person has said that runs belong together: those that plainly do not."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrepair._history.jobs.fit import ended_before, shares_curves
from tfrepair._history.jobs.grouping import find_jobs
from tfrepair._history.jobs.launches import CurveName, Launch, Outlined, launches_of
from tfrepair._history.jobs.outline import Outline
from tfrepair._history.jobs.values import begin_differently
from tfrepair._storage.runs import Run


class Parted(NamedTuple):
    jobs: list[list[Run]]  # the one that was launched last comes last
    reason: str = ""


class _Job:
    def __init__(self, launch: Launch) -> None:
        self.runs: list[Run] = []
        self.first = self.latest = launch
        self._curves: set[CurveName] = set()
        self._seeds: dict[str, str] = {}

    def add(self, run: Run, launch: Launch) -> None:
        self.runs.append(run)
        if not self._curves or not self._curves.isdisjoint(launch.curves):
            self.latest = launch
            self._seeds |= launch.seeds
        self._curves.update(launch.curves)

    def is_started_over_by(self, new: Launch) -> bool:
        old = self.first
        shared = [name for name in new.leading if name in old.curves]
        again = sum(new.curves[name].first <= old.curves[name].first for name in shared)
        return shares_curves(old, new) and 2 * again > len(shared)

    def conflict_with(self, new: Launch, is_resumed: bool) -> str | None:
        """In one folder, processes that run side by side are ranks. In several, they are jobs."""
        if self._curves.isdisjoint(new.curves):
            return None
        if new.has_other_seed(self._seeds):
            return "their seeds differ"
        if ended_before(self.latest, new):
            return None
        # A wrong clock makes a resume overlap its parent too.
        if is_resumed or self.latest.differences(new) or begin_differently(self.latest, new):
            return "they wrote other values to the same curves at the same time"
        return None


class Folders:
    """What the runs' outlines tell about who wrote them."""

    def __init__(self, outlines: Iterable[tuple[Run, Outline | None]]) -> None:
        self._outlined = {(r.path, r.name): Outlined(r, shape) for r, shape in outlines if shape}
        self._launches = {
            (run.path, run.name): (launch, part)
            for launch in launches_of(list(self._outlined.values()))
            for part, (run, _) in launch.parts.items()
        }

    def launch_of(self, run: Run) -> tuple[str, str]:
        """The folder of the launch that wrote it, and its name below that."""
        launch, part = self._launches.get((run.path, run.name), (None, "."))
        return launch.name if launch else run.name, part

    def tags_of(self, run: Run) -> list[bytes]:
        """Those of its main curves."""
        outlined = self._outlined.get((run.path, run.name))
        return list(outlined.outline.curves) if outlined else []

    def part(self, runs: Sequence[Run], splits_reruns: bool) -> Parted:
        """Runs stay together, unless they write the same curves and are plainly different jobs.

        `splits_reruns` says that the restart rule would set earlier histories aside as well.
        """
        known = [run for run in runs if (run.path, run.name) in self._launches]
        if len(known) < 2:
            return Parted([list(runs)])
        known.sort(key=lambda run: self._launch(run).began)
        parents = self._parents(known)
        # With several resumed jobs, the rule would have to guess whose launch is whose.
        is_sweep = splits_reruns and len(set(parents.values()) - parents.keys()) > 1
        jobs: list[_Job] = []
        job_of: dict[Launch, _Job] = {}
        by_seeds: dict[frozenset[tuple[str, str]], _Job] = {}
        reason, latest = "", None
        for run in known:
            launch = self._launch(run)
            seeds = frozenset(launch.seeds.items())
            job = job_of.get(launch) or job_of.get(parents.get(launch, launch))
            if job is None:
                job = by_seeds.get(seeds) or latest
                if job and (conflict := job.conflict_with(launch, is_resumed=bool(parents))):
                    job, reason = None, reason or conflict
                elif job and is_sweep and job.is_started_over_by(launch):
                    job, reason = None, reason or "each began from scratch"
            if job is None:
                jobs.append(job := _Job(launch))
            job.add(run, launch)
            latest = job_of[launch] = job
            if seeds:
                by_seeds[seeds] = job
        jobs.sort(key=lambda job: job.latest.began)
        jobs[-1].runs += (run for run in runs if (run.path, run.name) not in self._launches)
        return Parted([job.runs for job in jobs], reason)

    def _launch(self, run: Run) -> Launch:
        return self._launches[run.path, run.name][0]

    def _parents(self, runs: Sequence[Run]) -> dict[Launch, Launch]:
        """Among these runs' launches, the one that each resumed, where that is plain."""
        launches = dict.fromkeys(map(self._launch, runs))
        if len(launches) < 3:
            return {}
        grouping = find_jobs([part for launch in launches for part in launch.parts.values()])
        own = {(launch.path, launch.name): launch for launch in launches}
        fits = (fit for job in grouping.jobs for fit in job.resumes)
        pairs = (
            (own.get((f.new.path, f.new.name)), own.get((f.old.path, f.old.name))) for f in fits
        )
        return {new: old for new, old in pairs if new and old}
