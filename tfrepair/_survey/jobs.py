"""Finds the runs that record the same training, so that a total counts its cost once.

Keras writes `train` and `validation`, and `add_scalars` a run for each line. Their file names show
that one process wrote them, and their clocks that it did so at the same time, which the trials of
a sweep in one process do not.
"""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from tfrepair._base.report import RunReport
from tfrepair._format.file_names import Writer
from tfrepair._history import steps_in
from tfrepair._survey.attempts import AttemptRecord


class Stint(NamedTuple):
    """The time in which one process trained, as one run shows it."""

    writer: Writer
    opened: float
    closed: float
    points: int  # on its main curve


class _Claim(NamedTuple):
    opened: float
    closed: float
    counter: int
    run: str


def stints_of(attempts: Sequence[AttemptRecord]) -> tuple[Stint, ...]:
    return tuple(
        Stint(each.segments[0].writer, opened, closed, steps_in(each.curves[each.tag]))
        for each in attempts
        if each.trains and each.tag is not None and each.segments[0].writer.process
        if (opened := each.opened) is not None and (closed := each.closed) is not None
    )


def jobs_of(runs: Sequence[RunReport], stints: Sequence[Sequence[Stint]]) -> list[str]:
    """For each run, the name of the run that shows its training in most detail."""

    def detail(index: int) -> tuple[int, float]:
        own = stints[index]
        return sum(each.points for each in own), sum(each.closed - each.opened for each in own)

    jobs = [run.name for run in runs]
    claims: defaultdict[object, list[_Claim]] = defaultdict(list)
    for index in sorted(range(len(runs)), key=detail, reverse=True):
        run = runs[index]
        own = [(each, claims[run.path, each.writer.process]) for each in stints[index]]
        if claimant := next(filter(None, (_claimant(*each) for each in own)), None):
            jobs[index] = claimant
            continue
        for stint, known in own:
            insort(known, _Claim(stint.opened, stint.closed, stint.writer.counter, run.name))
    return jobs


def _claimant(stint: Stint, claims: Sequence[_Claim]) -> str | None:
    middle = (stint.opened + stint.closed) / 2
    if not (place := bisect(claims, middle, key=attrgetter("opened"))):
        return None
    claim = claims[place - 1]
    # Containers can share a host name and a pid, but one process numbers its files apart.
    is_same = middle <= claim.closed and claim.counter != stint.writer.counter
    return claim.run if is_same else None
