"""Finds the launch that each launch resumed, and so the jobs.

Mixing two jobs is far worse than leaving one in pieces, so a launch that fits several jobs equally
well is joined to none.
"""

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Literal, NamedTuple

from tfrepair._format.batch import Tally
from tfrepair._history.jobs.circles import Circle, Circles
from tfrepair._history.jobs.fit import Fit, ended_before, fit_of, interval, may_resume
from tfrepair._history.jobs.launches import CurveName, Launch, Outlined, launches_of
from tfrepair._history.jobs.values import FAR, IDENTICAL, NEAR, jump_of

Cause = Literal["rivals", "fork", "values", "tail"]

_FIRST = Tally._fields.index("first")
_BEGINNING = attrgetter("began")
_MAX_COMPARED = 8  # candidates, by their values
_MAX_TAIL = 4  # as a multiple of what led up to the checkpoint


class Job(NamedTuple):
    launches: list[Launch]  # in the order in which they began
    resumes: list[Fit]  # one for each later launch that logged a curve


class Doubt(NamedTuple):
    """Launches that were left apart, though each fit could be a resume."""

    cause: Cause
    fits: list[Fit]


class Grouping(NamedTuple):
    jobs: list[Job]  # only those of several launches
    doubts: list[Doubt]


def find_jobs(outlined: Sequence[Outlined]) -> Grouping:
    if not _some_begin_later(outlined):
        return Grouping([], [])
    launches = _without_aliases(launches_of(outlined))
    linker = _Linker()
    for launch in launches:
        linker.add(launch)
    linker.part_forks()
    return Grouping(linker.jobs(), linker.doubts)


def _some_begin_later(outlined: Sequence[Outlined]) -> bool:
    """This settles an ordinary sweep at little cost."""
    firsts: dict[bytes, int] = {}
    return any(
        firsts.setdefault(tag, curve[_FIRST]) != curve[_FIRST]
        for _, outline in outlined
        for tag, curve in outline.curves.items()
    )


def _without_aliases(launches: list[Launch]) -> list[Launch]:
    """In the order in which they began. A link such as `latest` shows one a second time."""
    distinct: list[Launch] = []
    for _, tied in groupby(sorted(launches, key=_BEGINNING), _BEGINNING):
        distinct += _one_of_each(same) if (same := list(tied))[1:] else same
    return distinct


def _one_of_each(launches: Sequence[Launch]) -> Iterable[Launch]:
    by_files: dict[Hashable, Launch] = {}
    for launch in launches:
        key = tuple(file.identity for run, _ in launch.parts.values() for file in run.files)
        key += tuple(launch.curves.values())
        if by_files.setdefault(key, launch) is not launch and launch.series:
            by_files[key] = launch
    return by_files.values()


class _Linker:
    """Takes launches in the order in which they began."""

    def __init__(self) -> None:
        self.doubts: list[Doubt] = []
        self._circles = Circles()
        self._resumes: dict[Launch, Fit] = {}  # by the launch that resumed
        self._first: dict[Launch, Launch] = {}  # of each launch's job
        self._latest: dict[Launch, Launch] = {}  # of each job, by its first
        self._by_turn: dict[Launch, list[Fit]] = {}  # the fits among which only the order chose
        self._silent: dict[Launch, list[Launch]] = {}  # each with those that may have followed it
        self._origins: dict[CurveName, int] = {}

    def add(self, new: Launch) -> None:
        fit = self._resume_of(new) if self._begins_later(new) else None
        if fit:
            self._resumes[new] = fit
        first = self._first[new] = self._first[fit.old] if fit else new
        self._latest[first] = new
        self._circles.add(new)

    def _begins_later(self, new: Launch) -> bool:
        is_later = False
        for name, curve in new.curves.items():
            if curve.first > self._origins.setdefault(name, curve.first):
                is_later = True
            else:
                self._origins[name] = curve.first
        return is_later and may_resume(new)

    def _resume_of(self, new: Launch) -> Fit | None:
        for circle in self._circles.around(new):
            if fits := self._best_of_each_job(circle.members, new):
                plausible = [fit for fit in fits if not self._loses_too_much(fit)]
                if not plausible:
                    return self._doubt("tail", fits)
                first, *rivals = plausible
                fit = (
                    self._choose(plausible, circle)
                    if rivals
                    else self._unless_hidden(first, circle)
                )
                if fit and circle.in_turn:
                    self._claim_silent(fit, circle)
                return fit
        return None

    def _claim_silent(self, fit: Fit, circle: Circle) -> None:
        """One that died at once, between two launches of a job, belongs to it if to no other."""
        ended = self._latest_of(fit.old).ended
        for launch in circle.members:
            if launch.is_silent and launch.opened >= ended and not launch.differences(fit.new):
                self._silent.setdefault(launch, []).append(fit.new)

    def _best_of_each_job(self, members: Sequence[Launch], new: Launch) -> list[Fit]:
        """The job that was at work last comes first."""
        by_job: dict[Launch, Fit] = {}
        for old in members:
            if self._first[old] not in by_job and (fit := fit_of(old, new)):
                by_job[self._first[old]] = fit
        fewest = min((fit.old.differences(new) for fit in by_job.values()), default=0)
        fits = [fit for fit in by_job.values() if fit.old.differences(new) == fewest]
        fits = [fit for fit in fits if not self._rolls_back(fit)] or fits
        return sorted(fits, key=lambda fit: -self._latest_of(fit.old).ended)

    def _latest_of(self, launch: Launch) -> Launch:
        return self._latest[self._first[launch]]

    def _rolls_back(self, fit: Fit) -> bool:
        """Whether the job has since resumed from a later checkpoint."""
        name = fit.curves[0]
        latest = self._latest_of(fit.old).curves.get(name)
        return latest is not None and latest.first > fit.new.curves[name].first + interval(latest)

    def _loses_too_much(self, fit: Fit) -> bool:
        """A run with a longer warm-up than another also seems to begin early on its curves."""
        return _undone(fit) > _MAX_TAIL * self._lead_up(fit)

    def _lead_up(self, fit: Fit) -> int:
        name = fit.curves[0]
        return fit.new.curves[name].first - self._origins[name] + interval(fit.old.curves[name])

    def _unless_hidden(self, fit: Fit, circle: Circle) -> Fit | None:
        """A launch since then may have got further than its log shows, and be the true parent."""
        name, began = fit.curves[0], self._latest_of(fit.old).began
        since = (old.curves.get(name) for old in circle.members if old.began > began)
        may_hide = any(curve is None or curve.high < fit.new.curves[name].first for curve in since)
        return self._doubt("values", [fit]) if may_hide and jump_of(fit) > FAR else fit

    def _choose(self, fits: list[Fit], circle: Circle) -> Fit | None:
        """Where jobs ran in turn, the last is the favourite, unless values differ."""
        favourite, *rivals = fits
        latest = self._latest_of(favourite.old)
        its_turn = circle.in_turn and all(
            ended_before(self._latest_of(rival.old), latest) for rival in rivals
        )
        if its_turn and circle.is_process:
            return favourite
        if its_turn and _take_turns(favourite, rivals):
            its_turn = False
            self._revoke(latest)
        if len(fits) > _MAX_COMPARED and not its_turn:
            return self._doubt("rivals", fits)
        own = jump_of(favourite)
        if not its_turn or own > NEAR:
            jumps = [own, *map(jump_of, rivals[: _MAX_COMPARED - 1])]
            best, second = sorted(jumps)[:2]
            stands_out = best == IDENTICAL < second or (best < NEAR and second > FAR)
            is_clear = not its_turn or best == IDENTICAL or own > 2 * FAR
            if stands_out and is_clear and len(jumps) == len(fits):
                return fits[jumps.index(best)]
            if not its_turn or (own > FAR and best < NEAR):
                return self._doubt("rivals", fits)
        if own != IDENTICAL:
            self._by_turn[favourite.new] = fits
        return favourite

    def _revoke(self, launch: Launch) -> None:
        """Undo a choice by turn, now that the jobs are seen to take turns."""
        if fits := self._by_turn.pop(launch, None):
            self._latest[self._first[launch]] = self._resumes.pop(launch).old
            self._first[launch] = self._latest[launch] = launch
            self._doubt("rivals", fits)

    def _doubt(self, cause: Cause, fits: list[Fit]) -> Fit | None:
        self.doubts.append(Doubt(cause, fits))
        return None

    def part_forks(self) -> None:
        """Several launches from one: a crash loop stays one job, but fine-tunes of it do not."""
        heirs: dict[Launch, list[Fit]] = {}
        last: dict[Launch, Launch] = {}  # of the launches that descend from each
        for fit in reversed(self._resumes.values()):
            heirs.setdefault(fit.old, []).insert(0, fit)
            own = last.setdefault(fit.new, fit.new)
            last[fit.old] = max(own, last.get(fit.old, own), key=lambda launch: launch.ended)
        for fits in heirs.values():
            if len(fits) > 1 and not self._are_retries(fits, last):
                self.doubts.append(Doubt("fork", fits))
                for fit in fits:
                    del self._resumes[fit.new]

    def _are_retries(self, fits: Sequence[Fit], last: dict[Launch, Launch]) -> bool:
        for earlier, later in pairwise(fits):
            if not later.new.is_in_series_with(earlier.new) or later.new.differences(earlier.new):
                return False
            if not ended_before(last[earlier.new], later.new):
                return False
            if later.new in self._by_turn and _got_to_a_checkpoint(earlier):
                return False
        name = fits[-1].curves[0]
        reached = [curve.high for fit in fits if (curve := last[fit.new].curves.get(name))]
        return reached.count(max(reached, default=0)) < 2  # else both ran to the end

    def jobs(self) -> list[Job]:
        jobs: list[Job] = []
        job_of: dict[Launch, Job] = {}
        for new, fit in self._resumes.items():
            if fit.old not in job_of:
                jobs.append(job_of.setdefault(fit.old, Job([fit.old], [])))
            job = job_of[new] = job_of[fit.old]
            job.launches.append(new)
            job.resumes.append(fit)
        for launch, (claimant, *others) in self._silent.items():
            if not others and claimant in self._resumes:
                job_of[claimant].launches.append(launch)
        for job in jobs:
            job.launches.sort(key=_BEGINNING)
        return jobs


def _undone(fit: Fit) -> int:
    """The steps of the old launch that the new one does again."""
    return fit.old.curves[fit.curves[0]].high - fit.new.curves[fit.curves[0]].first


def _got_to_a_checkpoint(fit: Fit) -> bool:
    """Whether the new launch ran for more steps than the old one needed to save one."""
    old, new = fit.old.curves[fit.curves[0]], fit.new.curves[fit.curves[0]]
    return new.high - new.first > new.first - old.first + interval(old)


def _take_turns(favourite: Fit, rivals: Sequence[Fit]) -> bool:
    """Jobs that share a queue each begin about where the one before them began, not ended."""
    name = favourite.curves[0]
    old, undone = favourite.old.curves[name], _undone(favourite)
    if 3 * undone <= 2 * (old.high - old.first + interval(old)):
        return False
    return any(2 * _undone(rival) < undone for rival in rivals if rival.curves[0] == name)
