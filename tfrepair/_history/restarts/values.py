"""Asks the values whether a launch began with a fresh model, or with the one before it."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from tfrepair._history.index.points import Point
from tfrepair._history.restarts.thresholds import CARRIES_ON_ABOVE, FRESH_BELOW, SIGNAL_TO_NOISE

Values = Literal["fresh", "carry on"]


class Sample(NamedTuple):
    """A few neighbouring values of one curve, at three places."""

    origin: Sequence[Point]  # where the history began
    old: Sequence[Point]  # where the launch would take it up
    new: Sequence[Point]  # where the launch began


def what_values_say(samples: Iterable[Sample]) -> Values | None:
    """None if no curve has moved enough to tell, or if they disagree."""
    places = [place for sample in samples if (place := _place_of(sample)) is not None]
    fresh = sum(place < FRESH_BELOW for place in places)
    carry_on = sum(place > CARRIES_ON_ABOVE for place in places)
    return None if fresh == carry_on else "fresh" if fresh > carry_on else "carry on"


def _place_of(sample: Sample) -> float | None:
    """Where the launch begins, on a scale from the origin's values (0) to the old curve's (1)."""
    origin, old, new = ([p.value for p in part if math.isfinite(p.value)] for part in sample)
    size = min(len(origin), len(new))  # a fresh model learns fast, so compare like with like
    if not size or not old:
        return None
    start, moved_to = _median(origin[:size]), _median(old)
    noise = _median([abs(b - a) for a, b in pairwise(old)] or [0.0])
    if abs(moved_to - start) <= SIGNAL_TO_NOISE * noise:
        return None
    return (_median(new[:size]) - start) / (moved_to - start)


def _median(numbers: Sequence[float]) -> float:
    ordered = sorted(numbers)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
