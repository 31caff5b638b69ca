"""Finds the runs that record the same training, so that a total counts its cost once.

Keras writes `train` and `validation`, and `add_scalars` a run for each line. Their file names show
that one process wrote them, and their clocks that it did so at the same time, which the trials of
a sweep in one process do not.
"""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from tfrepair._base.report import RunReport
from tfrepair._format.file_names import Writer
from tfrepair._history import steps_in
from tfrepair._survey.attempts import KERAS_BATCHES, AttemptRecord
from tfrepair._survey.waste import Waste


class Stint(NamedTuple):
    """The time in which one process trained, as one run shows it."""

    writer: Writer
    opened: float
    closed: float
    points: int  # on its main curve
    counts_batches: bool  # where the other runs of its job may count epochs


class _Claim(NamedTuple):
    opened: float
    closed: float
    counter: int
    run: int


def stints_of(attempts: Sequence[AttemptRecord]) -> tuple[Stint, ...]:
    return tuple(
        Stint(writer, opened, closed, steps_in(each.curves[tag]), tag.endswith(KERAS_BATCHES))
        for each in attempts
        if each.trains and (tag := each.tag) is not None
        if (writer := each.segments[0].writer).process
        if (opened := each.opened) is not None and (closed := each.closed) is not None
    )


def jobs_of(runs: Sequence[RunReport], stints: Sequence[Sequence[Stint]]) -> list[int]:
    """For each run, the index of the run that shows its training in most detail."""

    def detail(index: int) -> tuple[int, float]:
        own = stints[index]
        return _points_in(own), sum(each.closed - each.opened for each in own)

    jobs = list(range(len(runs)))
    claims: defaultdict[object, list[_Claim]] = defaultdict(list)
    for index in sorted(range(len(runs)), key=detail, reverse=True):
        own = [(each, claims[runs[index].path, each.writer.process]) for each in stints[index]]
        jobs[index] = next((claim.run for each in own if (claim := _claim_on(*each))), index)
        for stint, known in own if jobs[index] == index else ():
            insort(known, _Claim(stint.opened, stint.closed, stint.writer.counter, index))
    return jobs


def _claim_on(stint: Stint, claims: Sequence[_Claim]) -> _Claim | None:
    middle = (stint.opened + stint.closed) / 2
    if not (place := bisect(claims, middle, key=attrgetter("opened"))):
        return None
    claim = claims[place - 1]
    # Containers can share a host name and a pid, but one process numbers its files apart.
    is_same = middle <= claim.closed and claim.counter != stint.writer.counter
    return claim if is_same else None


def in_batches(
    wastes: Sequence[Waste], jobs: Sequence[int], stints: Sequence[Sequence[Stint]]
) -> list[Waste]:
    """Keras's `train` counts epochs, so it takes its steps from `validation` if that is as fine."""
    found = list(wastes)
    for own, waste, job in zip(stints, wastes, jobs, strict=True):
        is_as_fine = 2 * _points_in(own) > _points_in(stints[job])
        if is_as_fine and all(stint.counts_batches for stint in own):
            found[job] = replace(found[job], steps=waste.steps, steps_margin=waste.steps_margin)
    return found


def _points_in(stints: Sequence[Stint]) -> int:
    return sum(stint.points for stint in stints)
