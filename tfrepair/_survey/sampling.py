"""Thins scalar curves in one pass, in memory that does not grow with their length.

A curve's points are dealt into buckets in the order in which they were written, so steps may go
back. Each bucket keeps its lowest point, its highest, and one that is not finite: no spike is lost.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._base.threads import map_in_order
from tfrepair._base.workers import Work
from tfrepair._history import Block, Span
from tfrepair._series.points import ROW, as_doubles

TREND_WIDTH = 20
# `serial` counts the points of all curves, one curve after another. `position` is where the record
# lies in the run's files, laid end to end as loaders read them.
POINT = np.dtype([("serial", "i8"), ("position", "i8"), ("step", "i8"), ("value", "f8")])
Points = NDArray[np.void]


class Size(NamedTuple):
    points: int
    buckets: int


class Sample(NamedTuple):
    points: Points  # in order, with the curve's first and last
    trend: list[float | None]  # means of equal parts; None for a part with NaN or infinity


class _Values(NamedTuple):
    """The numbers of one span, curve by curve."""

    curve: NDArray[np.intp]
    position: NDArray[np.int64]
    step: NDArray[np.int64]
    value: NDArray[np.float64]


def sample(
    spans: Sequence[Span], sizes: Mapping[bytes, Size], starts: Mapping[str, int], work: Work
) -> dict[bytes, Sample]:
    """Thin the tags in `sizes`. `starts` gives the position of each file's first byte."""
    curves = {tag: index for index, tag in enumerate(sizes)}
    wanted = [
        span
        for span in spans
        if curves and not (span.block.summed and curves.keys().isdisjoint(span.block.batch.tags))
    ]
    if not wanted:
        return {}

    def load(span: Span) -> _Values:
        return _values_in(span, curves, starts[span.block.file.name])

    buckets = _Buckets(list(sizes.values()))
    for span, values in zip(wanted, map_in_order(load, wanted, work.threads), strict=True):
        if len(values.curve):
            buckets.add(values)
        if work.advance:
            work.advance(span.block.size)
    found = zip(sizes, buckets.samples(), strict=True)
    return {tag: sample for tag, sample in found if len(sample.points)}


def _values_in(span: Span, curves: Mapping[bytes, int], file_start: int) -> _Values:
    rows, _ = span.block.load()
    table = np.frombuffer(rows.packed, ROW)
    unwanted = len(curves)
    # numpy sorts small integers by radix, several times as fast as others.
    by_tag = [*(curves.get(tag, unwanted) for tag in rows.tags), unwanted]
    curve = np.array(by_tag, np.min_scalar_type(unwanted))[table["tag"]]
    curve[table["dtype"] == 0] = unwanted
    if not span.is_whole:
        curve[~np.frombuffer(span.mask(rows), np.bool_)] = unwanted
    order = np.argsort(curve, kind="stable")[: np.count_nonzero(curve != unwanted)]
    position = file_start + _file_offsets(span.block, table["offset"][order])
    value = as_doubles(table)[order]
    return _Values(curve[order].astype(np.intp), position, table["step"][order], value)


def _file_offsets(block: Block, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """`Block.file_offset` for many rows at once."""
    if not block.batch.packed_gaps:
        return offsets + block.start
    starts, ends = np.array(list(block.ranges())).T
    passed = np.cumsum(ends - starts)
    shifted: NDArray[np.int64] = offsets + (ends - passed)[passed.searchsorted(offsets, "right")]
    return shifted


class _Groups:
    """The stretches of equal numbers in an array."""

    def __init__(self, numbers: NDArray[Any]) -> None:
        self.starts = np.flatnonzero(np.concatenate([[True], numbers[1:] != numbers[:-1]]))
        self.lengths = np.diff(self.starts, append=len(numbers))
        self.numbers = numbers[self.starts]

    def spread(self, by_group: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_group, self.lengths)

    def lowest(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Where each stretch has its lowest value."""
        ties = np.flatnonzero(values == self.spread(np.minimum.reduceat(values, self.starts)))
        return ties[ties.searchsorted(self.starts)]


class _Buckets:
    def __init__(self, sizes: Sequence[Size]) -> None:
        self._points, buckets = np.array(sizes, np.int64).T
        # A bucket keeps two points, so a curve this short may as well stay whole.
        self._buckets = np.where(self._points <= 2 * buckets, self._points, buckets)
        self._first_bucket = np.cumsum(self._buckets) - self._buckets
        self._first_serial = np.cumsum(self._points) - self._points
        self._seen = np.zeros(len(sizes), np.int64)
        total = int(self._buckets.sum())
        self._lows, self._highs, self._non_finite = (_no_points(total) for _ in range(3))
        self._firsts, self._lasts = _no_points(len(sizes)), _no_points(len(sizes))
        self._lows["value"], self._highs["value"] = np.inf, -np.inf
        self._sums, self._counts = np.zeros((2, len(sizes) * TREND_WIDTH))

    def add(self, values: _Values) -> None:
        curves = _Groups(values.curve)
        present = curves.numbers
        ordinal = np.arange(len(values.curve)) + curves.spread(self._seen[present] - curves.starts)
        points = curves.spread(self._points[present])

        def keep(into: Points, slots: NDArray[Any], rows: NDArray[Any]) -> None:
            into["serial"][slots] = self._first_serial[values.curve[rows]] + ordinal[rows]
            for field in ("position", "step", "value"):
                into[field][slots] = getattr(values, field)[rows]

        new = self._seen[present] == 0
        keep(self._firsts, present[new], curves.starts[new])
        keep(self._lasts, present, curves.starts + curves.lengths - 1)
        self._seen[present] += curves.lengths

        bucket = ordinal * curves.spread(self._buckets[present]) // points
        bucket += curves.spread(self._first_bucket[present])
        buckets, finite = _Groups(bucket), np.isfinite(values.value)
        for extremes, sign in ((self._lows, 1), (self._highs, -1)):
            signed = np.where(finite, sign * values.value, np.inf)
            rows = buckets.lowest(signed)
            better = signed[rows] < sign * extremes["value"][buckets.numbers]
            keep(extremes, buckets.numbers[better], rows[better])
        keep(self._non_finite, bucket[~finite], np.flatnonzero(~finite))

        part = ordinal * np.minimum(points, TREND_WIDTH) // points
        parts = _Groups(values.curve * TREND_WIDTH + part)
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums[parts.numbers] += np.add.reduceat(values.value, parts.starts)
        self._counts[parts.numbers] += parts.lengths

    def samples(self) -> Iterator[Sample]:
        kept = np.concatenate(
            [self._firsts, self._lasts, self._lows, self._highs, self._non_finite]
        )
        serials, rows = np.unique(kept["serial"], return_index=True)
        kept = kept[rows]
        bounds = [*serials.searchsorted(self._first_serial).tolist(), len(kept)]
        means = (self._sums / np.maximum(self._counts, 1)).reshape(-1, TREND_WIDTH)
        trends = np.where(np.isfinite(means), means.astype(object), np.array(None)).tolist()
        widths = np.count_nonzero(self._counts.reshape(-1, TREND_WIDTH), axis=1).tolist()
        for index, (trend, width) in enumerate(zip(trends, widths, strict=True)):
            yield Sample(kept[bounds[index] : bounds[index + 1]], trend[:width])


def _no_points(count: int) -> Points:
    points = np.zeros(count, POINT)
    points["serial"] = -1
    return points
