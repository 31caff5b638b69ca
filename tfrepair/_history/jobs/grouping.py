"""Finds the launch that each launch resumed, and so the jobs.

Mixing two jobs is far worse than leaving one in pieces, so a launch that fits several jobs equally
well is joined to none.
"""

import posixpath
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from tfrepair._base.threads import map_in_order
from tfrepair._history.jobs.fit import (
    Fit,
    ended_before,
    fit_of,
    interval,
    may_resume,
    shares_curves,
)
from tfrepair._history.jobs.folder_names import is_serial
from tfrepair._history.jobs.launches import CurveName, Launch, Outlined, launches_of
from tfrepair._history.jobs.values import Likeness, likeness
from tfrepair._storage.urls import is_remote

MAX_CANDIDATES = 32  # the latest launches of each circle that a launch is tried against
_MAX_COMPARED = 8  # by their values
_MAX_TAIL = 4  # as a multiple of what led up to the checkpoint
_REMOTE_THREADS = 8


class Job(NamedTuple):
    launches: list[Launch]  # in the order in which they began
    resumes: list[Fit]  # one for each launch but the first


class Doubt(NamedTuple):
    """Launches that were left apart, though each fit could be a resume."""

    cause: Literal["rivals", "fork", "values", "tail"]
    fits: list[Fit]


class Grouping(NamedTuple):
    jobs: list[Job]  # only those of several launches
    doubts: list[Doubt]


def find_jobs(outlined: Sequence[Outlined]) -> Grouping:
    if not _some_begin_later(outlined):
        return Grouping([], [])
    launches = _without_aliases(launches_of(outlined))
    if any(map(is_remote, {launch.path for launch in launches})):
        list(map_in_order(lambda launch: launch.hparams, launches, _REMOTE_THREADS))
    linker = _Linker()
    for launch in launches:
        linker.add(launch)
    linker.part_forks()
    return Grouping(linker.jobs(), linker.doubts)


def _some_begin_later(outlined: Sequence[Outlined]) -> bool:
    """This settles an ordinary sweep at little cost."""
    firsts: dict[bytes, int] = {}
    return any(
        firsts.setdefault(tag, first) != first
        for _, outline in outlined
        for tag, (_, _, first, *_) in outline.curves.items()
    )


def _without_aliases(launches: list[Launch]) -> list[Launch]:
    """In the order in which they began. A link such as `latest` shows one a second time."""
    distinct: dict[Hashable, Launch] = {}
    for launch in launches:
        files = (file for run, _ in launch.parts.values() for file in run.files)
        key = launch.opened, *((file.base_name, file.identity) for file in files)
        if distinct.setdefault(key, launch) is not launch and launch.series:
            distinct[key] = launch
    return sorted(distinct.values(), key=lambda launch: (launch.began, launch.location))


class _Circle(NamedTuple):
    """Launches that have something in common, among which one may have resumed another."""

    key: tuple[Hashable, ...]
    in_turn: bool = False  # one script opens these folders, one after the other
    is_final: bool = False  # if it has launches of this script, no wider circle is tried


def _circles_of(launch: Launch) -> Iterator[_Circle]:
    """The narrowest first."""
    hparams, seeds = frozenset(launch.hparams.items()), frozenset(launch.seeds.items())
    if launch.series:
        yield _Circle(("alike", launch.series, hparams), in_turn=True, is_final=bool(hparams))
    for process in dict.fromkeys(writer.process for writer in launch.writers if writer.process):
        yield _Circle(("process", process), in_turn=True)
    if launch.series:
        yield _Circle(("seed", launch.series, seeds), in_turn=True)
        yield _Circle(("series", launch.series), in_turn=True, is_final=True)
    if hparams:
        yield _Circle(("hparams", hparams, seeds))
    folder, name = posixpath.split(launch.location)
    if not is_serial(name):
        yield _Circle(("namesakes", posixpath.dirname(folder), name))
    if seeds:
        yield _Circle(("seed in", folder, seeds))
    yield _Circle(("in", folder or "."))
    yield _Circle(("in", launch.location))  # NeMo moves earlier launches into child folders


class _Linker:
    """Takes launches in the order in which they began."""

    def __init__(self) -> None:
        self.doubts: list[Doubt] = []
        self._members: dict[Hashable, deque[Launch]] = {}
        self._resumes: dict[Launch, Fit] = {}  # by the launch that resumed
        self._first: dict[Launch, Launch] = {}  # of each launch's job
        self._latest: dict[Launch, Launch] = {}  # of each job, by its first
        self._by_turn: set[Launch] = set()  # only the order of the launches chose its parent
        self._origins: dict[CurveName, int] = {}

    def add(self, new: Launch) -> None:
        circles = list(_circles_of(new))
        fit = self._resume_of(new, circles) if self._begins_later(new) else None
        if fit:
            self._resumes[new] = fit
        first = self._first[new] = self._first[fit.old] if fit else new
        self._latest[first] = new
        for circle in circles:
            if circle.key not in self._members:
                self._members[circle.key] = deque(maxlen=MAX_CANDIDATES)
            self._members[circle.key].appendleft(new)

    def _begins_later(self, new: Launch) -> bool:
        is_later = False
        for name, curve in new.curves.items():
            origin = self._origins[name] = min(curve.first, self._origins.get(name, curve.first))
            is_later |= curve.first > origin
        return is_later and may_resume(new)

    def _resume_of(self, new: Launch, circles: Sequence[_Circle]) -> Fit | None:
        is_settled = False
        for circle in circles:
            if is_settled and circle.key[0] != "process":
                break
            members = [old for old in self._members.get(circle.key, ()) if _may_lead(old, new)]
            if circle.key[0] == "process":
                members = [old for old in members if _is_same_process(old, new)]
            if fits := self._best_of_each_job(members, new):
                return self._choose(fits, members, circle)
            is_settled |= circle.is_final and any(shares_curves(old, new) for old in members)
        return None

    def _best_of_each_job(self, members: Sequence[Launch], new: Launch) -> list[Fit]:
        """The job that was at work last comes first."""
        fits: dict[Launch, Fit] = {}
        for old in members:
            if self._first[old] not in fits and (fit := fit_of(old, new, _in_series(old, new))):
                fits[self._first[old]] = fit
        fewest = min((fit.old.differences(new) for fit in fits.values()), default=0)
        closest = [fit for fit in fits.values() if fit.old.differences(new) == fewest]
        return sorted(closest, key=lambda fit: -self._latest_of(fit.old).ended)

    def _latest_of(self, launch: Launch) -> Launch:
        return self._latest[self._first[launch]]

    def _choose(self, fits: list[Fit], members: Sequence[Launch], circle: _Circle) -> Fit | None:
        plausible = [fit for fit in fits if not self._loses_too_much(fit)]
        if not plausible:
            return self._doubt("tail", fits)
        favourite, *rivals = plausible
        latest = self._latest_of(favourite.old)
        if not rivals:
            # A launch since then whose log is short may have got further than it shows.
            unseen = any(
                _may_hide_parent(old, favourite) for old in members if old.began > latest.began
            )
            if unseen and likeness(favourite) is Likeness.FAR:
                return self._doubt("values", plausible)
            return favourite
        its_turn = circle.in_turn and all(
            ended_before(self._latest_of(rival.old), latest) for rival in rivals
        )
        if len(plausible) > _MAX_COMPARED and not its_turn:
            return self._doubt("rivals", plausible)
        own = likeness(favourite)
        if its_turn and own >= Likeness.NEAR and len(plausible) > _MAX_COMPARED:
            return favourite
        likes = [own, *map(likeness, rivals[: _MAX_COMPARED - 1])]
        second, best = sorted(likes)[-2:]
        stands_out = second < best is Likeness.SAME or (second, best) == (
            Likeness.FAR,
            Likeness.NEAR,
        )
        if stands_out and len(likes) == len(plausible):
            return plausible[likes.index(best)]
        if its_turn and (own is best or (own is Likeness.UNKNOWN and best is Likeness.NEAR)):
            self._by_turn.add(favourite.new)
            return favourite
        return self._doubt("rivals", plausible)

    def _doubt(self, cause: Literal["rivals", "values", "tail"], fits: list[Fit]) -> Fit | None:
        self.doubts.append(Doubt(cause, fits))
        return None

    def _loses_too_much(self, fit: Fit) -> bool:
        """A run with a longer warm-up than another also seems to begin early on its curves."""
        name = fit.curves[0]
        old, new = fit.old.curves[name], fit.new.curves[name]
        origin = self._first[fit.old].curves.get(name, old).first
        return old.high - new.first > _MAX_TAIL * (new.first - origin + interval(old))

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
        for (_, earlier, _), (old, later, _) in pairwise(fits):
            is_alike = _in_series(earlier, later) and not earlier.differences(later)
            if not is_alike or not ended_before(last[earlier], later):
                return False
            if later in self._by_turn and not _is_short(earlier, old, self._first[old]):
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
        return jobs


def _may_lead(old: Launch, new: Launch) -> bool:
    return not old.has_other_seed(new)


def _in_series(old: Launch, new: Launch) -> bool:
    return old.series is not None and old.series == new.series


def _is_same_process(old: Launch, new: Launch) -> bool:
    """Containers reuse pids, but a new process begins its counter again."""
    return max(w.counter for w in old.writers) < min(w.counter for w in new.writers)


def _may_hide_parent(other: Launch, fit: Fit) -> bool:
    name = fit.curves[0]
    return name not in other.curves or other.curves[name].high < fit.new.curves[name].first


def _is_short(launch: Launch, parent: Launch, first: Launch) -> bool:
    """Whether it could have died before the job's next checkpoint."""
    name = launch.leading[0]
    curve = launch.curves[name]
    origin = first.curves.get(name, parent.curves.get(name, curve)).first
    return curve.high - curve.first <= curve.first - origin + interval(curve)
