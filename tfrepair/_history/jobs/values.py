"""Breaks ties by values: a resumed job takes its curves up where they were at the checkpoint."""

import math
import struct
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise

from tfrepair._base.errors import TfrepairError
from tfrepair._format.batch import ROW, Batch, Form, Sieve
from tfrepair._format.scanner import sift
from tfrepair._format.tensors import INT64, UINT64
from tfrepair._history.index.reader import read_batches
from tfrepair._history.jobs.fit import Fit, interval
from tfrepair._history.jobs.launches import CurveName, Launch
from tfrepair._storage.base import StoredFile

Points = list[tuple[int, float]]

_POINTS = 6  # on each side of the checkpoint
_CURVES = 4
_NEAR, _FAR = 2.5, 5.0  # in standard errors
_NUMBERS = 1 << Form.SIMPLE | 1 << Form.SCALAR_TENSOR
_CODES = {INT64: "=q", UINT64: "=Q"}


class Likeness(IntEnum):
    FAR = 0  # some curve jumps
    UNKNOWN = 1
    NEAR = 2
    SAME = 3  # the steps that were done again gave the very same values


def likeness(fit: Fit) -> Likeness:
    distances = []
    for name in fit.curves[:_CURVES]:
        curve = fit.new.curves[name]
        reach = _POINTS * max(interval(curve), interval(fit.old.curves[name]), 1)
        new = _points(fit.new, name, curve.first, curve.first + reach - 1)
        last = min(curve.first + reach - 1, fit.old.curves[name].high)
        old = _points(fit.old, name, last - 2 * reach, last)
        if (distance := _distance(old, new)) is not None:
            distances.append(distance)
    if not distances:
        return Likeness.UNKNOWN
    worst = max(distances)
    if worst == 0 and len(distances) == len(fit.curves[:_CURVES]):
        return Likeness.SAME
    return Likeness.NEAR if worst < _NEAR else Likeness.FAR if worst > _FAR else Likeness.UNKNOWN


def _distance(old: Points, new: Points) -> float | None:
    """How far `new` lies off `old`, in standard errors; None if there are too few points."""
    from statistics import median

    known = dict(old)
    shifts = [value - known[step] for step, value in new if step in known]
    if shifts and not any(shifts):
        return 0.0
    if len(old) < 2 or not new or len(old) + len(new) < 5:
        return None
    bends = [
        abs(a - 2 * b + c)
        for points in (old, new)
        for ((_, a), (_, b)), (_, (_, c)) in pairwise(pairwise(points))
    ]
    noise = 0.6 * median(bends) if bends else 0.0
    if shifts:
        shift, error = median(shifts), noise * math.sqrt(3 / len(shifts))
    else:
        (first, early), (last, late) = old[-_POINTS:][0], old[-1]
        ahead = (late - early) / max(last - first, 1) * (new[0][0] - last)
        shift, error = new[0][1] - late - ahead, 2 * noise + abs(ahead) / 2
    return abs(shift) / max(error, abs(old[-1][1]) / 200, 1e-30) or 1e-9


def _points(launch: Launch, name: CurveName, low: int, high: int) -> Points:
    part, tag = name
    found: dict[int, float] = {}
    with suppress(TfrepairError, OSError):  # the run fails when it is read in earnest
        for file in launch.parts[part].run.files:
            found.update(_points_in(file, tag, max(low, -(2**63)), min(high, 2**63 - 1)))
    return sorted(found.items())


@lru_cache(maxsize=4096)  # `watch` asks again at every poll
def _points_in(file: StoredFile, tag: bytes, low: int, high: int) -> Points:
    points: Points = []
    for _, batch, _ in read_batches(file, rows=True):
        if tally := batch.tallies().get(tag):
            if tally.high >= low and tally.low <= high:
                points += _finite_values(batch, tag, low, high)
            if tally.last >= high:
                break
    return points


def _finite_values(batch: Batch, tag: bytes, low: int, high: int) -> Points:
    rows, stopped = batch.rows(), Sieve.stopping()
    sieves = dict.fromkeys(batch.tags, stopped) | {tag: Sieve(low=low, high=high)}
    mask = sift(rows, b"\1" * len(rows), sieves, stopped)
    points: Points = []
    row = mask.find(1)
    while row >= 0 and len(points) < 8 * _POINTS:
        _, step, _, number, _, form, dtype, _ = ROW.unpack_from(rows.packed, row * ROW.size)
        (value,) = struct.unpack(_CODES.get(dtype, "=d"), number)
        if 1 << form & _NUMBERS and abs(value) < 1e300:
            points.append((step, value))
        row = mask.find(1, row + 1)
    return points
