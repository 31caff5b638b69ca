"""Aligns points by step. The nth value of each tag at a step goes in that step's nth row."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from tfrepair._series.grouping import order_by_tag
from tfrepair._series.numbers import Numbers, Scalars
from tfrepair._series.tables.sorting import sorted_by
from tfrepair._series.tables.table import Cells, TablePart


def aligned(by_step: Iterable[Scalars], tags: int) -> Iterator[TablePart]:
    """Rows of wall time, step and a cell for each tag, from `sorted_by("step", ...)`.

    A row's wall time is the earliest of its points'.
    """
    # Batches that begin with the same step hold that step alone, and share its rows.
    for _, batches in groupby(by_step, lambda points: int(points["step"][0])):
        with sorted_by("row", _with_rows(batches, tags), whole=tags) as by_row:
            for points in by_row:
                yield _batch_of(points, tags)


def _with_rows(batches: Iterable[Scalars], tags: int) -> Iterator[Scalars]:
    seen = np.zeros(tags, np.int64)
    for batch in batches:
        points = batch if batch.flags.writeable else batch.copy()
        steps, codes = np.ascontiguousarray(points["step"]), np.ascontiguousarray(points["tag"])
        order = order_by_tag(codes, tags)
        firsts = _starts(steps[order], codes[order])
        turns = np.empty(len(points), np.int64)
        turns[order] = np.arange(len(points)) - _spread(firsts, firsts, len(points))
        starts = _starts(steps)
        heights = np.maximum.reduceat(turns, starts) + 1
        points["row"] = (
            _spread(heights.cumsum() - heights, starts, len(points)) + turns + seen[codes]
        )
        seen += np.bincount(codes, minlength=tags)
        del steps, codes, order, firsts, turns, starts, heights
        yield points


def _batch_of(points: Scalars, tags: int) -> TablePart:
    rows = points["row"].astype(np.int64)
    rows -= rows[0]
    starts = _starts(rows)
    order = (rows * tags + points["tag"]).argsort(kind="stable")
    times = np.minimum.reduceat(np.ascontiguousarray(points["wall_time"]), starts)
    dense = [Numbers.plain(times), Numbers.plain(points["step"][starts])]
    return TablePart(dense, Cells(rows, points["tag"][order], Numbers.of(points).at(order)))


def _starts(*columns: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each stretch begins in which no column changes."""
    changes = np.zeros(len(columns[0]), bool)
    changes[0] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _spread(values: NDArray[np.int64], starts: NDArray[np.intp], size: int) -> NDArray[np.int64]:
    """Repeat each value over its stretch."""
    return np.repeat(values, np.diff(starts, append=size))
