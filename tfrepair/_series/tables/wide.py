"""Aligns points by step. The nth value of each tag at a step goes in that step's nth row.

A step at which each tag only repeats its first value gets one row. Lightning's CSV logger, for
one, writes a step's `epoch` again with each metric.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrepair._series.grouping import order_by_tag
from tfrepair._series.numbers import MISSING, SCALAR, Numbers, Scalars
from tfrepair._series.tables.sorting import sorted_by_step
from tfrepair._series.tables.table import Cells, TablePart


def aligned(by_step: Iterable[Scalars], tags: int) -> Iterator[TablePart]:
    """Rows of wall time, step and a cell for each tag, from `sorted_by_step`.

    A row's wall time is the earliest of its points'.
    """
    # Batches that begin with the same step hold that step alone, and share its rows.
    for step, batches in groupby(by_step, lambda points: int(points["step"][0])):
        head = list(islice(batches, 2))
        if len(head) == 1:
            yield _part_of(head.pop(), tags)
        else:
            yield from _parts_of_one_step(step, chain(head, batches), tags)  # noqa: B031


def aligned_in_memory(points: Scalars, tags: int) -> TablePart:
    """The same rows in one part, from at least one point, in any order of steps."""
    return _part_of(_in_order(points, points["step"])[0], tags)


def _part_of(points: Scalars, tags: int) -> TablePart:
    """The points are in order of step."""
    starts = _starts(points["step"])
    rows = _spread(np.arange(len(starts)), starts, len(points))
    places = rows * tags + points["tag"]
    if not _is_rising(places):
        points, places = _in_order(points, places)
        if not _is_rising(places):
            return _part_with_repeats(points, _starts(places), starts, tags)
    return _laid_out(points, rows, starts)


def _part_with_repeats(
    points: Scalars, firsts: NDArray[np.intp], starts: NDArray[np.intp], tags: int
) -> TablePart:
    """The points are in order of step and tag. Steps begin at `starts`, and tags at `firsts`."""
    first = _spread(firsts, firsts, len(points))
    differs = np.logical_or.reduceat(_differ(points, points.take(first)), starts)
    turns = (np.arange(len(points)) - first) * _spread(differs, starts, len(points))
    heights = np.maximum.reduceat(turns, starts) + 1
    rows = _spread(heights.cumsum() - heights, starts, len(points)) + turns
    points, places = _in_order(points, rows * tags + points["tag"])
    kept = _starts(places)
    times = np.minimum.reduceat(points["wall_time"], kept)
    points, rows = points.take(kept), places[kept] // tags
    points["wall_time"] = times
    return _laid_out(points, rows, _starts(rows))


def _laid_out(points: Scalars, rows: NDArray[np.int64], starts: NDArray[np.intp]) -> TablePart:
    times = np.minimum.reduceat(points["wall_time"], starts)
    dense = [Numbers.plain(times), Numbers.plain(points["step"][starts])]
    return TablePart(dense, Cells(rows, points["tag"], Numbers.of(points)))


def _parts_of_one_step(step: int, batches: Iterable[Scalars], tags: int) -> Iterator[TablePart]:
    """For more points than fit in memory. They are aligned as if each one's row were its step."""
    with sorted_by_step(_by_turn(batches, tags), whole=tags) as by_row:
        only_row = _only_row(by_row, tags)
        for points in by_row if only_row is None else [only_row]:
            part = _part_of(points, tags)
            steps = Numbers.plain(np.full(part.size, step, np.int64))
            yield TablePart([part.dense[0], steps], part.cells)


def _by_turn(batches: Iterable[Scalars], tags: int) -> Iterator[Scalars]:
    """The points, each with the number of its tag's earlier ones in place of its step."""
    seen = np.zeros(tags, np.int64)
    for batch in batches:
        points = batch.take(order_by_tag(batch["tag"], tags))
        counts = np.bincount(points["tag"], minlength=tags)
        seen += counts
        points["step"] = (seen - counts.cumsum()).repeat(counts) + np.arange(len(points))
        yield points


def _only_row(by_row: Iterable[Scalars], tags: int) -> Scalars | None:
    """The first row, if the others only repeat its values."""
    row = np.zeros(tags, SCALAR)
    for points in by_row:
        first = points[points["step"] == 0]
        row[first["tag"]] = first
        if _differ(points, row.take(points["tag"])).any():
            return None
        row["wall_time"] = np.minimum(row["wall_time"], points["wall_time"].min())
    return row.compress(row["type"] != MISSING)


def _differ(these: Scalars, those: Scalars) -> Any:
    """By their bits, so that NaN repeats NaN."""
    return (these["bits"] != those["bits"]) | (these["type"] != those["type"])


def _is_rising(places: NDArray[np.int64]) -> bool:
    return bool((places[1:] > places[:-1]).all())


def _in_order(points: Scalars, places: NDArray[np.int64]) -> tuple[Scalars, NDArray[np.int64]]:
    order = places.argsort(kind="stable")
    return points.take(order), places[order]


def _starts(column: NDArray[Any]) -> NDArray[np.intp]:
    """Where each stretch of equal numbers begins."""
    changes = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1], out=changes[1:])
    return changes.nonzero()[0]


def _spread(values: NDArray[Any], starts: NDArray[np.intp], size: int) -> NDArray[Any]:
    """Repeat each value over its stretch."""
    return values.repeat(np.concatenate([starts[1:], [size]]) - starts)
