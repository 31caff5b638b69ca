"""The tables of all but scalars, in the order of the log, and the media files that two list."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tfrepair._commands.export.folder import RunFolder
from tfrepair._format import values
from tfrepair._format.distributions import BASIS_POINTS, distribution_of
from tfrepair._series.numbers import Numbers
from tfrepair._series.points import Chunk, Point
from tfrepair._series.selection import Contents
from tfrepair._series.tables.table import FLOATS, INTEGERS, TEXT, Column, Labels, TablePart

# For each column after tag, step and wall time, the cells that one point adds. All have the first
# one's length, except that a column of numbers may stop short, and is then empty.
Rows = Sequence[Any]

_BATCH_ROWS, _BATCH_CHARACTERS = 1 << 17, 1 << 23
_POINT = [Column("tag", TEXT), Column("step", INTEGERS), Column("wall_time", FLOATS)]


def _columns(holds: int, names: str) -> list[Column]:
    return [Column(name, holds) for name in names.split()]


def _histogram(point: Point) -> Rows:
    buckets, *sums = values.histogram_of(point.value, trimmed=True)
    return [np.arange(len(buckets) or 1), *buckets.T, *([] if s is None else [s] for s in sums)]


def _distribution(point: Point) -> Rows:
    buckets = values.histogram_of(point.value, trimmed=True).buckets
    return [[level] for level in distribution_of(buckets)]


def _pr_curve(point: Point) -> Rows:
    curve = values.pr_curve_of(point.value)
    return [np.arange(curve.shape[1]) / max(curve.shape[1] - 1, 1), *curve]


def _text(point: Point) -> Rows:
    texts = values.text_of(point.value)
    width = texts.shape[-1] if texts.ndim > 1 and texts.size else 1
    return [*np.divmod(np.arange(texts.size), width), texts.ravel().tolist()]


def _saved(folder: RunFolder, place: str, point: Point, media: Sequence[values.Media]) -> Rows:
    paths = []
    for sample, item in enumerate(media):
        stem = f"{place}/{point.step}" + (f"_{sample}" if sample else "")
        paths.append(folder.paths.claim(stem, f".{values.format_of(item.data)[0]}"))
        folder.write(paths[-1], item.data)
    return [range(len(paths)), paths]


def _images(folder: RunFolder, places: dict[str, str], point: Point) -> Rows:
    return _saved(folder, places[point.tag], point, values.images_of(point.value))


def _clips(folder: RunFolder, places: dict[str, str], point: Point) -> Rows:
    clips = values.clips_of(point.value)
    labels = [clip.label.decode(errors="replace") for clip in clips]
    return [*_saved(folder, places[point.tag], point, clips), labels]


_COLUMNS = {
    "histograms": _columns(INTEGERS, "bucket")
    + _columns(FLOATS, "left right count sum sum_squares"),
    "distributions": [Column(f"p{point / 100:g}", FLOATS) for point in BASIS_POINTS],
    "pr_curves": _columns(FLOATS, "threshold tp fp tn fn precision recall"),
    "text": _columns(INTEGERS, "row column") + _columns(TEXT, "text"),
    "images": _columns(INTEGERS, "sample") + _columns(TEXT, "file"),
    "audio": _columns(INTEGERS, "sample") + _columns(TEXT, "file label"),
}
_TABLES = {
    "histograms": _histogram,
    "distributions": _distribution,
    "pr_curves": _pr_curve,
    "text": _text,
}
_MEDIA = {"images": _images, "audio": _clips}


def source_of(kind: str) -> str:
    """The kind of the values that a table is made from."""
    return "histograms" if kind == "distributions" else kind


def summary_tables(
    contents: Contents, kinds: frozenset[str], folder: RunFolder
) -> Iterator["SummaryTable"]:
    for kind in _COLUMNS:
        if kind in kinds and (tags := contents.tags(source_of(kind))):
            if kind in _MEDIA:
                rows_of = partial(_MEDIA[kind], folder, folder.paths.folders(kind, tags))
                yield SummaryTable(kind, rows_of, folder)
            else:
                yield SummaryTable(kind, _TABLES[kind], folder)


class SummaryTable:
    def __init__(self, kind: str, rows_of: Callable[[Point], Rows], folder: RunFolder) -> None:
        self.source, self._rows_of = source_of(kind), rows_of
        self._columns = _COLUMNS[kind]
        self._write = folder.table(kind, _POINT + self._columns)
        self._waiting: list[tuple[str, int, float, Rows]] = []
        self._rows = self._characters = 0

    def add(self, point: Point) -> None:
        """Raises MalformedValue."""
        rows = self._rows_of(point)
        self._waiting.append((point.tag, point.step, point.wall_time, rows))
        self._rows += len(rows[0]) + 8  # a point's own arrays weigh more than a row
        if self._columns[-1].holds == TEXT:
            self._characters += sum(map(len, rows[-1]))
        if self._rows >= _BATCH_ROWS or self._characters >= _BATCH_CHARACTERS:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        tags, steps, times, rows = zip(*self._waiting, strict=True)
        self._waiting, self._rows, self._characters = [], 0, 0
        heights = np.array([len(cells[0]) for cells in rows])
        codes = {tag: code for code, tag in enumerate(dict.fromkeys(tags))}
        dense: list[Numbers | Labels] = [
            Labels(np.array([codes[tag] for tag in tags], np.int32).repeat(heights), list(codes)),
            Numbers.plain(np.array(steps, np.int64).repeat(heights)),
            Numbers.plain(np.array(times).repeat(heights)),
        ]
        for column, parts in zip(self._columns, zip(*rows, strict=True), strict=True):
            dense.append(_joined(column, parts, heights))
        self._write(TablePart(dense))


def _joined(column: Column, parts: Sequence[Any], heights: Any) -> Numbers | Labels:
    if column.holds == TEXT:
        return Labels.of(list(chain.from_iterable(parts)))
    places = np.arange(heights.sum()) - (heights.cumsum() - heights).repeat(heights)
    filled = places < np.repeat([len(part) for part in parts], heights)
    cells = np.zeros(len(filled), np.float64 if column.holds == FLOATS else np.int64)
    cells[filled] = np.concatenate(parts)
    return Numbers.plain(cells, ~filled)


def add_chunk(chunk: Chunk, contents: Contents, tables: Sequence[SummaryTable]) -> None:
    for source in dict.fromkeys(table.source for table in tables):
        for point in contents.values(source, chunk):
            try:
                for table in tables:
                    if table.source == source:
                        table.add(point)
            except values.MalformedValue as error:
                contents.leave_out(point, error)
