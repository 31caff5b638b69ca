"""Traces a job's last attempt back through the checkpoints that it descends from.

Where the logs fit more than one descent, all of them are followed, and a point is orphaned only
if it is on none.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from tfrepair._format.batch import MIN_STEP
from tfrepair._history.restarts.attempts import Attempt, Rhythm

_COMPARISONS, _COMPARISONS_EACH = 20_000, 8


class Beginning(NamedTuple):
    """Where an attempt takes up the history before it."""

    attempt: Attempt
    anchors: dict[bytes, int]  # the first step that it redoes, on each curve that is evidence
    rewrites: dict[bytes, int]  # the same for every curve that does not start over
    by_start: bool


class Fate(Enum):
    RESUMED = auto()  # `new` took it up from a checkpoint
    PERHAPS_RESUMED = auto()
    OVERTAKEN = auto()  # `new` went back to where it began, or further
    ABANDONED = auto()  # it never got to where `new` begins
    SIDE = auto()  # a side process, some of whose curves `new` writes again


class Orphaning(NamedTuple):
    old: Attempt
    new: Beginning
    fate: Fate


def trace(
    beginnings: Sequence[Beginning], sides: Sequence[Attempt], rhythm: Rhythm
) -> Iterator[Orphaning]:
    """What became of each attempt of one history but the last. Both lists are in time order."""
    family = _Family(beginnings, rhythm)
    last = len(beginnings) - 1
    heirs: dict[int, list[int]] = {last: []}
    certain = {last}
    successor = beginnings[last]
    for index in reversed(range(last + 1)):
        this = beginnings[index]
        if index not in heirs:
            fate = Fate.ABANDONED if _began_before(this, successor) else Fate.OVERTAKEN
            yield Orphaning(this.attempt, successor, fate)
            continue
        if heirs[index]:
            heir = max((beginnings[i] for i in heirs[index]), key=lambda new: _depth(this, new))
            fate = Fate.RESUMED if index in certain else Fate.PERHAPS_RESUMED
            yield Orphaning(this.attempt, heir, fate)
        if family.comparisons > _COMPARISONS + _COMPARISONS_EACH * len(beginnings):
            return  # too tangled to trace in linear time, so all that is older stays
        parents = family.possible_parents(index)
        for parent in parents:
            heirs.setdefault(parent, []).append(index)
        if index in certain and len(parents) == 1:
            certain.add(parents[0])
            since = bisect_left(sides, beginnings[parents[0]].attempt.opened, key=_opened)
            until = bisect_left(sides, this.attempt.opened, key=_opened)
            yield from (Orphaning(side, this, Fate.SIDE) for side in sides[since:until])
        successor = this


def _opened(attempt: Attempt) -> float:
    return attempt.opened


def _shared(old: Beginning, new: Beginning) -> list[bytes]:
    return [tag for tag in new.anchors if tag in old.attempt.curves]


def _began_before(old: Beginning, new: Beginning) -> bool:
    curves = old.attempt.curves
    return any(old.anchors.get(t, curves[t].first) < new.anchors[t] for t in _shared(old, new))


def _depth(old: Beginning, new: Beginning) -> float:
    """How far into `old` the attempt `new` begins, as a share of its length."""
    curves = old.attempt.curves
    shares = (
        (new.anchors[tag] - curves[tag].first) / max(curves[tag].last - curves[tag].first, 1)
        for tag in _shared(old, new)
    )
    return max(shares, default=float("inf"))


class _Family:
    def __init__(self, beginnings: Sequence[Beginning], rhythm: Rhythm) -> None:
        self.beginnings, self.rhythm = beginnings, rhythm
        self.comparisons = 0
        self._furthest: dict[bytes, list[int]] = {}

    def furthest_before(self, index: int, tag: bytes) -> int:
        if tag not in self._furthest:
            curves = (beginning.attempt.curves.get(tag) for beginning in self.beginnings)
            lasts = (curve.last if curve else MIN_STEP for curve in curves)
            self._furthest[tag] = list(accumulate(lasts, max, initial=MIN_STEP))
        return self._furthest[tag][index]

    def possible_parents(self, index: int) -> list[int]:
        """The latest attempt that led up to this one, and any since that may have done so unseen.

        A killed job loses what it had not flushed, so it may have got further than its log shows.
        """
        new = self.beginnings[index]
        steps = new.rewrites | new.anchors
        parents: list[int] = []
        nearest: tuple[float, int] | None = None  # its lag, and its index
        since: Beginning | None = None  # the earliest beginning among the attempts passed over
        for earlier in reversed(range(index)):
            self.comparisons += 1
            old = self.beginnings[earlier]
            curves, shared = old.attempt.curves, _shared(old, new)
            if not shared:
                parents.append(earlier)
                continue
            if not _began_before(old, new):
                continue
            short = {t for t in steps if t in curves and self._falls_short(t, old, steps[t])}
            if not short:
                return [*parents, earlier]
            key = shared[0]
            lag = (steps[key] - curves[key].last) / max(self.rhythm.interval(key), 1)
            if nearest is None or lag <= nearest[0]:
                nearest = lag, earlier
            if short.isdisjoint(shared):
                parents.append(earlier)  # only a rare curve lags, such as validation
            # Had it saved a later checkpoint, the attempt after it would have begun there.
            elif since is None or _began_before(old, since):
                until = self.beginnings[earlier + 1].attempt.opened
                if all(self.rhythm.had_time(t, curves[t], steps[t], until) for t in shared):
                    parents.append(earlier)
                since = old
            if curves[key].last > self.furthest_before(earlier, key):
                break
        if nearest is None:
            return parents or ([index - 1] if index else [])
        return [*(parent for parent in parents if parent > nearest[1]), nearest[1]]

    def _falls_short(self, tag: bytes, old: Beginning, step: int) -> bool:
        return bool(self.rhythm.falls_short(tag, old.attempt.curves[tag], step))
