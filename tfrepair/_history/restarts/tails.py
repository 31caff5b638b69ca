"""Decides whether a tail is plain, and so may be dropped. Any other is set aside."""

from tfrepair._format.batch import Tallies
from tfrepair._history.restarts import thresholds as limit
from tfrepair._history.restarts.attempts import Attempt
from tfrepair._history.restarts.curves import scalars_in
from tfrepair._history.restarts.history import History, ResumePoint
from tfrepair._history.restarts.lineage import Exit, Line


def repeats_its_checkpoint(history: History, old: Attempt, exit: Exit) -> bool:
    """Whether the resume only logs its checkpoint's step again, which orphans nothing."""
    tag = _curve_with_one_step_again(old, exit)
    if tag is None:
        return False
    is_round = _is_round(history, tag, old.curves[tag].last)
    return is_round or history.logged_untrained(exit.point.attempt, tag)


def _is_round(history: History, tag: bytes, step: int) -> bool:
    if history.interval(tag) > 1:
        return step > 1 and (step + 1) % limit.ROUND_STEPS <= 1  # whether counted from 0 or 1
    return (step + (history.origin(tag) == 0)) % limit.ROUND_EPOCHS == 0


def _curve_with_one_step_again(old: Attempt, exit: Exit) -> bytes | None:
    tag, step = exit.point.step_on(old) or (None, 0)
    if tag is None or exit.point.is_exact:
        return None
    return tag if old.curves[tag].first < step == old.curves[tag].last else None


def _may_be_the_checkpoint(history: History, old: Attempt, exit: Exit) -> bool:
    tag = _curve_with_one_step_again(old, exit)
    if tag is None:
        return False
    step, interval = old.curves[tag].last, history.interval(tag)
    if interval > 1 and _is_round(history, tag, step - interval):
        return False
    is_rare = history.intervals.interval_seconds(tag, old.curves[tag]) >= limit.RARE_LOGGING_SECONDS
    new = exit.point.attempt
    is_all_there_is = new.steps == 1 and new is exit.line.last
    return is_rare or interval == 1 or is_all_there_is or not new.first_segment.is_first


def _may_go_on_from(history: History, later: ResumePoint, tag: bytes, last: int) -> bool:
    """Whether a tail that ends at `last` fits a later resume as well as its parent does."""
    first = later.first_on(tag)
    slack = 0 if history.shows_checkpoint(later) else history.interval(tag)
    return first is not None and first <= last + slack


def _has_rival(history: History, old: Attempt, tag: bytes, step: int) -> bool:
    """Whether the attempt that `old` resumed from had passed this later checkpoint too."""
    parent = history.parent(old)
    curve = parent and parent.attempt.curves.get(tag)
    return bool(curve and old.curves[tag].first + history.interval(tag) < step <= curve.last)


def doubt_about_resume(history: History, old: Attempt, exit: Exit) -> str | None:
    """Why the tail is not plain, as far as the steps show."""
    point, line = exit.point, exit.line
    tag, step = point.step_on(old) or (None, 0)
    if point.doubt or tag is None:
        return point.doubt or "the two attempts share no curve"
    if line.last is not history.points[-1].attempt:
        return "the job has given up the attempt that replaced them"
    last, interval = old.curves[tag].last, history.interval(tag)
    reached = line.curves[tag].last if line.last_logged.get(tag, old) is not old else step - 1
    if reached < last + (last > step):
        return "the job has not gone past these steps again"
    if last - step > step - history.origin(tag) + interval:
        return "they are more than all that led to the checkpoint"
    if exit.next_point and _may_go_on_from(history, exit.next_point, tag, last):
        return "a later resume may have gone on from them"
    if _has_rival(history, old, tag, step):
        return "the checkpoint may be that of an earlier attempt"
    if _may_be_the_checkpoint(history, old, exit):
        return "the one step that is logged twice may be the checkpoint's own"
    return None


def doubt_about_values(old: Attempt, line: Line, tail: Tallies) -> str | None:
    """Why the tail is not plain, going by what it holds."""
    values = sum(tally.points for tally in tail.values())
    if values >= limit.LARGE_VALUES and values >= limit.LARGE_SHARE * (line.points - values):
        return "they are a large part of the run"
    # A final test shows that the attempt was not killed, but finished.
    only_here = (tag for tag in scalars_in(tail) if line.last_logged.get(tag, old) is old)
    if any(tag not in old.curves or old.curves[tag].first >= tail[tag].low for tag in only_here):
        return "they hold results that the job has not logged again"
    return None
