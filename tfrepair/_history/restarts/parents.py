"""Chooses which of a folder's histories a resume goes on with."""

from collections.abc import Sequence

from tfrepair._history.restarts import thresholds as limit
from tfrepair._history.restarts.attempts import Attempt
from tfrepair._history.restarts.history import History, Parent, ResumePoint

_TWO_PARENTS = "the checkpoint may be that of another history"


def choose_parent(
    histories: list[History], point: ResumePoint
) -> tuple[History, ResumePoint, ResumePoint]:
    """Someone may have launched the job without its resume flag, and then with it."""
    new, latest = point.attempt, histories[-1]
    found = [(latest, latest.find_parent(point))]
    found += ((h, _parent_in(h, point)) for h in reversed(histories[-limit.RECENT : -1]))
    parents = [(history, parent.point) for history, parent in found if parent]
    if not parents:
        return latest, point, latest.nearest_to(point)
    history, parent = min(parents, key=lambda each: _strangeness(each[1].attempt, new))
    doubt = point.doubt or (_TWO_PARENTS if len(parents) > 1 else None)
    return history, point._replace(doubt=doubt), parent


def _parent_in(history: History, point: ResumePoint) -> Parent | None:
    known = [tag for tag in point.anchors if tag in history.origins]
    if not known or point.anchors[known[0]] <= history.origin(known[0]):
        return None
    parent = history.find_parent(point)
    return parent if parent and parent.is_shown else None


def doubt_clocks(histories: Sequence[History]) -> None:
    """Were its host's clock wrong, an attempt could belong to any history that leads up to it."""
    for history in histories:
        others = [other for other in histories if other is not history]
        may_be_misplaced: set[Attempt] = set()
        for index, point in enumerate(history.points[1:], 1):
            if any(other.could_lead_to(point) for other in others):
                may_be_misplaced.add(point.attempt)
            parent = history.parent(point.attempt)
            if point.attempt in may_be_misplaced or (parent and parent.attempt in may_be_misplaced):
                history.points[index] = point._replace(doubt=point.doubt or _TWO_PARENTS)


def _strangeness(parent: Attempt, new: Attempt) -> tuple[bool, bool]:
    """Where two jobs share a folder, each goes on after itself, and on its own host."""
    return new.ran_while(parent), new.host != parent.host
