"""The tables of histograms and of their distributions, made from many histograms at a time."""

from itertools import chain

import numpy as np

from tfrepair._commands.export.folder import RunFolder
from tfrepair._commands.export.summaries import POINT_COLUMNS, columns_named, point_cells
from tfrepair._format.distributions import BASIS_POINTS, distributions_of
from tfrepair._format.histograms import Histograms
from tfrepair._series.numbers import Numbers
from tfrepair._series.points import Chunk
from tfrepair._series.selection import Contents, HistogramPoints
from tfrepair._series.tables.table import FLOATS, INTEGERS, Column, TablePart

_BATCH_ROWS = 1 << 16
COLUMNS = {
    "histograms": columns_named(INTEGERS, "bucket")
    + columns_named(FLOATS, "left right count sum sum_squares"),
    "distributions": [Column(f"p{point / 100:g}", FLOATS) for point in BASIS_POINTS],
}


class HistogramTables:
    """Those of the two that `kinds` asks for."""

    def __init__(self, contents: Contents, kinds: frozenset[str], folder: RunFolder) -> None:
        self._contents = contents
        self._writes = {
            kind: folder.table(kind, POINT_COLUMNS + columns)
            for kind, columns in COLUMNS.items()
            if kind in kinds
        }
        self._waiting: list[HistogramPoints] = []
        self._rows = 0

    def add(self, chunk: Chunk) -> None:
        if found := self._contents.histograms(chunk):
            self._waiting.append(found)
            self._rows += len(found.values.buckets) + len(found.tags)
            if self._rows >= _BATCH_ROWS:
                self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        tags, steps, times, values = zip(*self._waiting, strict=True)
        self._waiting, self._rows = [], 0
        points = list(chain.from_iterable(tags)), np.concatenate(steps), np.concatenate(times)
        histograms = Histograms.joined(values)
        if write := self._writes.get("histograms"):
            heights = np.maximum(histograms.sizes, 1)
            write(TablePart([*point_cells(*points, heights), *_bucket_cells(histograms)]))
        if write := self._writes.get("distributions"):
            levels = distributions_of(histograms.sizes, histograms.buckets)
            write(TablePart([*point_cells(*points, 1), *map(Numbers.plain, levels.T)]))


def _bucket_cells(histograms: Histograms) -> list[Numbers]:
    """A histogram's sums are in its first row. One with no buckets gets a row for them."""
    heights = np.maximum(histograms.sizes, 1)
    firsts, count = heights.cumsum() - heights, int(heights.sum())
    buckets, is_empty = histograms.buckets, np.zeros(count, bool)
    if len(buckets) < count:
        is_empty[firsts[histograms.sizes == 0]] = True
        buckets = np.zeros((count, 3))
        buckets[~is_empty] = histograms.buckets
    sums, lacks_sums = np.zeros((2, count)), np.ones(count, bool)
    sums[:, firsts], lacks_sums[firsts] = histograms.sums.T, ~histograms.has_sums
    return [
        Numbers.plain(np.arange(count) - firsts.repeat(heights)),
        *(Numbers.plain(column, is_empty) for column in buckets.T),
        *(Numbers.plain(column, lacks_sums) for column in sums),
    ]
