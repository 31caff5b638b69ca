"""Thins scalar curves in one pass, in memory that does not grow with their length.

A *line* is one tag's values in one stream. Its points are dealt into buckets in the order in which
they were written, so steps may go back. Each bucket keeps its lowest point, its highest, and one
that is not finite: no spike is lost. All lines of a run share the same arrays, since a numpy call
for each would cost a sweep of short runs more than reading it does.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._base.threads import map_in_order
from tfrepair._base.workers import Work
from tfrepair._history import Block, Span
from tfrepair._series.points import ROW, as_doubles
from tfrepair._storage.runs import Run
from tfrepair._survey.streams import Stream

TREND_WIDTH = 20
MIN_BUCKETS, MAX_BUCKETS = 16, 1000  # for a tag; its lines share them
_PILE = 200_000  # points that may wait to be thinned again


class Samples(NamedTuple):
    """Points of several lines, line after line and each in its own order."""

    line: NDArray[np.intp]
    ordinal: NDArray[np.intp]  # how many points of its line came before it
    position: NDArray[np.int64]  # of its record, in the run's files laid end to end
    step: NDArray[np.int64]
    value: NDArray[np.float64]

    def at(self, rows: NDArray[Any]) -> "Samples":
        return Samples._make(column[rows] for column in self)


class Sampled(NamedTuple):
    """Lines come stream by stream, in the order of each stream's tallies."""

    samples: Samples  # with each line's first and last
    bounds: NDArray[np.intp]  # where each line's samples begin, and where the last one's end
    trends: list[tuple[float | None, ...]]  # means of equal parts; None where one is not finite


def file_starts(run: Run) -> dict[str, int]:
    """The position of each file's first byte, in the order in which loaders read them."""
    starts = accumulate((file.size for file in run.files), initial=0)
    return {file.name: start for file, start in zip(run.files, starts, strict=False)}


def sample(run: Run, streams: Sequence[Stream], budget: int, work: Work) -> Sampled:
    """Thin the lines to about `budget` points in all. With 0, only ends and extremes stay."""
    thinner = _Thinner(*_sizes(streams, budget))
    starts = file_starts(run)
    wanted = list(_spans_with_lines(streams))

    def load(item: tuple[Span, Mapping[bytes, int]]) -> Samples:
        span, lines = item
        return _numbers_in(span, lines, thinner.lines, starts[span.block.file.name])

    for (span, _), found in zip(wanted, map_in_order(load, wanted, work.threads), strict=True):
        if len(found.line):
            thinner.add(found)
        if work.advance:
            work.advance(span.block.size)
    samples = thinner.samples()
    return Sampled(
        samples, samples.line.searchsorted(np.arange(thinner.lines + 1)), thinner.trends()
    )


def _sizes(streams: Sequence[Stream], budget: int) -> tuple[list[int], list[int]]:
    """Each line's points and buckets."""
    lines = [(tag, tally.points) for stream in streams for tag, tally in stream.tallies.items()]
    totals: dict[bytes, int] = {}
    for tag, points in lines:
        totals[tag] = totals.get(tag, 0) + points
    each = min(max(budget // (2 * len(totals) or 1), MIN_BUCKETS), MAX_BUCKETS) if budget else 1
    buckets = [-(-each * points // totals[tag]) for tag, points in lines]
    return [points for _, points in lines], buckets


def _spans_with_lines(streams: Sequence[Stream]) -> Iterator[tuple[Span, dict[bytes, int]]]:
    first = 0
    for stream in streams:
        lines = {tag: line for line, tag in enumerate(stream.tallies, first)}
        first += len(lines)
        for span in stream.spans if lines else ():
            if not (span.block.summed and lines.keys().isdisjoint(span.block.batch.tags)):
                yield span, lines


def _numbers_in(span: Span, lines: Mapping[bytes, int], unwanted: int, file_start: int) -> Samples:
    """The span's numbers, with ordinals that count through all of them."""
    rows, _ = span.block.load()
    table = np.frombuffer(rows.packed, ROW)
    # numpy sorts small integers by radix, several times as fast as others.
    by_tag = [*(lines.get(tag, unwanted) for tag in rows.tags), unwanted]
    line = np.array(by_tag, np.min_scalar_type(unwanted))[table["tag"]]
    line[table["dtype"] == 0] = unwanted
    if not span.is_whole:
        line[~np.frombuffer(span.mask(rows), np.bool_)] = unwanted
    order = line.argsort(kind="stable")[: np.count_nonzero(line != unwanted)]
    return Samples(
        line[order].astype(np.intp),
        np.arange(len(order)),
        file_start + _file_offsets(span.block, table["offset"][order]),
        table["step"][order],
        as_doubles(table)[order],
    )


def _file_offsets(block: Block, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    """`Block.file_offset` for many rows at once."""
    if not block.batch.packed_gaps:
        return offsets + block.start
    starts, ends = np.array(list(block.ranges())).T
    passed = np.cumsum(ends - starts)
    shifted: NDArray[np.int64] = offsets + (ends - passed)[passed.searchsorted(offsets, "right")]
    return shifted


class _Stretches:
    """The stretches of equal numbers in an array."""

    def __init__(self, numbers: NDArray[Any]) -> None:
        is_edge = np.ones(len(numbers) + 1, np.bool_)
        np.not_equal(numbers[1:], numbers[:-1], out=is_edge[1:-1])
        (edges,) = is_edge.nonzero()
        self.starts, self.ends = edges[:-1], edges[1:]
        self.lengths = self.ends - self.starts
        self.numbers = numbers[self.starts]

    def spread(self, by_stretch: NDArray[Any]) -> NDArray[Any]:
        return by_stretch.repeat(self.lengths)

    def lowest(self, values: NDArray[Any]) -> NDArray[np.intp]:
        """Where each stretch first has its lowest value."""
        (ties,) = (values == self.spread(np.minimum.reduceat(values, self.starts))).nonzero()
        firsts: NDArray[np.intp] = ties[ties.searchsorted(self.starts)]
        return firsts


class _Thinner:
    def __init__(self, points: Sequence[int], buckets: Sequence[int]) -> None:
        self.lines = len(points)
        self._points, asked = np.array(points, np.intp), np.array(buckets, np.intp)
        # A bucket keeps two points, so a line this short may as well stay whole.
        self._buckets = np.where(self._points <= 2 * asked, self._points, asked)
        self._seen = np.zeros(self.lines, np.intp)
        self._sums, self._counts = np.zeros((2, self.lines * TREND_WIDTH))
        self._pile: list[Samples] = []
        self._room = _PILE

    def add(self, found: Samples) -> None:
        lines = _Stretches(found.line)
        ordinal = found.ordinal + lines.spread(self._seen[lines.numbers] - lines.starts)
        self._seen[lines.numbers] += lines.lengths
        points = lines.spread(self._points[lines.numbers])
        part = ordinal * np.minimum(points, TREND_WIDTH) // points
        parts = _Stretches(found.line * TREND_WIDTH + part)
        with np.errstate(over="ignore", invalid="ignore"):
            self._sums[parts.numbers] += np.add.reduceat(found.value, parts.starts)
        self._counts[parts.numbers] += parts.lengths

        self._pile.append(self._thinned(found._replace(ordinal=ordinal), lines))
        self._room -= len(self._pile[-1].line)
        if self._room < 0:
            self._pile = [self.samples()]
            self._room = _PILE + len(self._pile[0].line)

    def samples(self) -> Samples:
        if not self._pile:
            none = np.zeros(0, np.int64)
            return Samples(none, none, none, none, np.zeros(0))
        if len(self._pile) == 1:
            return self._pile[0]
        # A bucket's extremes are among the extremes of its parts.
        joined = Samples._make(map(np.concatenate, zip(*self._pile, strict=True)))
        joined = joined.at(joined.line.argsort(kind="stable"))
        return self._thinned(joined, _Stretches(joined.line))

    def _thinned(self, found: Samples, lines: _Stretches) -> Samples:
        bucket = found.ordinal * lines.spread(self._buckets[lines.numbers])
        bucket //= lines.spread(self._points[lines.numbers])
        buckets = _Stretches(bucket * self.lines + found.line)
        finite = np.isfinite(found.value)
        keep = np.zeros(len(finite), np.bool_)
        if finite.all():
            low, high = found.value, -found.value
        else:
            low, high = np.where(finite, [found.value, -found.value], np.inf)
            keep[buckets.lowest(finite)] = True
            keep &= ~finite
        for rows in (lines.starts, lines.ends - 1, buckets.lowest(low), buckets.lowest(high)):
            keep[rows] = True
        return found.at(keep.nonzero()[0])

    def trends(self) -> list[tuple[float | None, ...]]:
        means = (self._sums / np.maximum(self._counts, 1)).reshape(-1, TREND_WIDTH)
        if not (finite := np.isfinite(means)).all():
            means = np.where(finite, means.astype(object), np.array(None))
        widths = (self._counts.reshape(-1, TREND_WIDTH) > 0).sum(axis=1).tolist()
        return [tuple(trend[:width]) for trend, width in zip(means.tolist(), widths, strict=True)]
