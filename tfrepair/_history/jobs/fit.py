"""Whether one launch could have resumed from a checkpoint of another, going by steps and times."""

from typing import NamedTuple

from tfrepair._format.batch import Tally
from tfrepair._history.jobs.launches import CurveName, Launch
from tfrepair._history.restarts.curves import counts_seconds, interval_of, steps_in

_FLUSH_SECONDS = 120  # what a killed writer may have held back
_CLOCK_ERROR = 300  # between two hosts
_MANY_POINTS = 8


class Fit(NamedTuple):
    """`new` takes up the `curves` of `old`. The longest comes first."""

    old: Launch
    new: Launch
    curves: list[CurveName]


def interval(curve: Tally) -> int:
    """Its usual gap between steps; 0 if unknown."""
    return curve.min_gap if curve.backs else interval_of(curve)


def may_resume(launch: Launch) -> bool:
    """Whether any curve begins later than it would in a new job. This settles most runs."""
    return any(0 < curve.first >= interval(curve) for curve in launch.curves.values())


def ended_before(old: Launch, new: Launch) -> bool:
    if old.ended <= new.began:
        return True
    slack = min(_CLOCK_ERROR, (old.ended - old.began) / 4)
    return old.ended - slack <= new.began and old.hosts.isdisjoint(new.hosts)


def shares_curves(old: Launch, new: Launch) -> bool:
    """Whether they look like one script. A launch that died early lacks the rarer curves."""
    shared = len(old.curves.keys() & new.curves.keys())
    if all(steps_in(curve) == 1 for curve in new.curves.values()):
        # A test of the model logs one step too, but not the curves of training.
        return bool(shared) and all(name in new.curves for name in old.leading)
    return 2 * shared > min(len(old.curves), len(new.curves)) and any(
        name in new.curves for name in old.leading
    )


def fit_of(old: Launch, new: Launch) -> Fit | None:
    """Most curves must go on where `old` leads, since any one of them can mislead."""
    if not ended_before(old, new) or not shares_curves(old, new):
        return None
    carried, others, same_series = [], 0, new.is_in_series_with(old)
    for name, curve in new.curves.items():
        before = old.curves.get(name)
        if before is None or counts_seconds(curve, new.opened):
            continue
        if not _begins_mid_way(before, curve, new):
            others += not _begins_with_stray(curve)
        elif _leads_to(before, curve, new.began - before.last_time, same_series):
            carried.append(name)
        elif name in old.leading and curve.first > before.high:
            return None
        else:
            others += name in old.leading
    if not carried or len(carried) < others:
        return None
    carried.sort(key=lambda name: (-steps_in(old.curves[name]), name))
    if _could_be_new(old.curves[carried[0]], new.curves[carried[0]]) and (
        others or not same_series
    ):
        return None
    return Fit(old, new, carried)


def _could_be_new(old: Tally, new: Tally) -> bool:
    """A single step does not show how rarely it is logged, and many tags miss the first one."""
    return steps_in(new) == 1 or new.first < old.first + 2 * max(interval(old), interval(new))


def _begins_with_stray(curve: Tally) -> bool:
    """As when a sanity validation is logged at step 0."""
    return curve.first == 0 and curve.max_gap >= 2 * curve.min_gap > 0


def _begins_mid_way(old: Tally, new: Tally, launch: Launch) -> bool:
    usual, own = interval(old), interval(new)
    if own > (usual or old.first) > 0 and new.first <= own:
        return False  # it only logs less often
    first = float(new.first)
    if new.last_time > new.first_time > launch.began:
        # A tag that waits for the first episode's end begins late in a new job too.
        pace = (new.last - new.first) / (new.last_time - new.first_time)
        first -= max((new.first_time - launch.began) * pace - max(usual, own), 0) * 1.25
    return first >= old.first + max(min(usual or own, own or usual), 1)


def _leads_to(old: Tally, new: Tally, idle_seconds: float, same_series: bool) -> bool:
    usual, own = interval(old), interval(new)
    gap = max(usual, own) or max(old.first, 1)
    goes_further = same_series and new.high > old.high
    if usual and own and gap > 2 * min(usual, own) and not goes_further:
        return False  # an evaluation of some checkpoints
    if new.high == old.high and old.high - new.first >= (_MANY_POINTS if same_series else 2) * gap:
        return False  # both ran to the end
    length, seconds = old.high - old.first + gap, old.last_time - old.first_time
    unseen = min(_FLUSH_SECONDS, 1.25 * idle_seconds) / seconds if seconds > 0 else 0
    return new.first <= old.high + 2 * gap + length * min(unseen, 1)
