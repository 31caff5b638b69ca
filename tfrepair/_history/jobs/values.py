"""Breaks ties by values: a resumed job takes its curves up where they were at the checkpoint."""

import math
from contextlib import suppress
from functools import lru_cache

from tfrepair._base.errors import TfrepairError
from tfrepair._history.index.blocks import Block, Span
from tfrepair._history.index.points import PointReader
from tfrepair._history.index.reader import read_batches
from tfrepair._history.jobs.fit import Fit, interval
from tfrepair._history.jobs.launches import CurveName, Launch
from tfrepair._storage.base import StoredFile

Points = list[tuple[int, float]]

IDENTICAL, NEAR, UNKNOWN, FAR = 0.0, 2.5, 3.0, 6.0  # jumps, in standard errors

_POINTS = 12  # on each side of the checkpoint
_CURVES = 4
_DRIFT = 0.005  # a smooth curve may be off a straight line by this share of its value


def jump_of(fit: Fit) -> float:
    """How far the new launch lies off the old one, on the curve where that is furthest.

    It is IDENTICAL only if all the steps that were done again gave the very same values.
    """
    jumps = []
    for name in fit.curves[:_CURVES]:
        old, new = fit.old.curves[name], fit.new.curves[name]
        reach = _POINTS * max(interval(old), interval(new), 1)
        last = min(new.first + reach - 1, old.high)
        jumps.append(
            _jump(
                _points(fit.old, name, min(last, new.first) - reach, last),
                _points(fit.new, name, new.first, new.first + reach - 1),
            )
        )
    return max((jump for jump in jumps if jump is not None), default=UNKNOWN)


def begin_differently(a: Launch, b: Launch) -> bool:
    """Whether they logged other values at the first steps of a curve that both begin together."""
    for name in [name for name in a.curves if name in b.curves][:_CURVES]:
        if (first := a.curves[name].first) == b.curves[name].first:
            last = first + _POINTS * interval(a.curves[name])
            known = dict(_points(a, name, first, last))
            if any(
                known.get(step, value) != value for step, value in _points(b, name, first, last)
            ):
                return True
    return False


def _jump(old: Points, new: Points) -> float | None:
    """The gap between two parallel lines fitted to them; None if the points cannot tell."""
    if all(value.is_integer() for _, value in (*old, *new)):
        return None  # a counter, such as the epoch, is the same in every job
    known = dict(old)
    redone = [value == known[step] for step, value in new if step in known]
    if redone and all(redone):
        return IDENTICAL
    # A launch's first value is often off, as a running mean starts again.
    old, new = old[1:], new[1:]
    freedom = len(old) + len(new) - 3
    if freedom < 3 or min(len(old), len(new)) < 2:
        return None
    if all(value > 0 for _, value in (*old, *new)):
        old, new = ([(step, math.log(value)) for step, value in side] for side in (old, new))
        drift = _DRIFT
    else:
        drift = _DRIFT * max(abs(value) for _, value in old) or _DRIFT
    (old_step, old_value), (new_step, new_value) = _centre(old), _centre(new)
    centred = [(step - old_step, value - old_value) for step, value in old]
    centred += [(step - new_step, value - new_value) for step, value in new]
    spread = sum(step * step for step, _ in centred) or 1
    slope = sum(step * value for step, value in centred) / spread
    variance = sum((value - slope * step) ** 2 for step, value in centred) / freedom
    apart = new_step - old_step
    error = math.sqrt(variance * (1 / len(old) + 1 / len(new) + apart * apart / spread))
    # Few points give a poor idea of the noise.
    error = math.hypot(error * (1 + 3 / freedom), drift)
    return max(abs(new_value - old_value - slope * apart) / error, math.ulp(0))


def _centre(points: Points) -> tuple[float, float]:
    steps, values = zip(*points, strict=True)
    return sum(steps) / len(points), sum(values) / len(points)


def _points(launch: Launch, name: CurveName, low: int, high: int) -> Points:
    part, tag = name
    found: dict[int, float] = {}
    with suppress(TfrepairError, OSError):  # the run fails when it is read in earnest
        for file in launch.parts[part].run.files:
            found.update(_points_in(file, tag, low, high))
    return sorted(found.items())


@lru_cache(maxsize=4096)  # `watch` asks again at every poll
def _points_in(file: StoredFile, tag: bytes, low: int, high: int) -> Points:
    points: Points = []
    for at, batch, _ in read_batches(file, rows=True):
        if tally := batch.tallies().get(tag):
            if tally.high >= low and tally.low <= high:
                spans = [Span(Block(file, at, batch))]
                found = PointReader().last_below(spans, tag, high + 1, 8 * _POINTS)
                points += (
                    (p.step, p.value) for p in found if p.step >= low and abs(p.value) < 1e100
                )
            if tally.last >= high:
                break
    return points
