"""Picks single values out of a span."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tfrepair._history.blocks import Span
from tfrepair._history.points import Chunk, chunks_of, points_in
from tfrepair._history.stream import OutputFile


class Piece:
    """A span, which is read when its rows are first asked for."""

    def __init__(self, place: int, file: OutputFile, span: Span) -> None:
        self.place, self.file, self.span = place, file, span
        self.tallies = span.tallies()
        self._chunk: Chunk | None = None
        self._rows_by_tag: dict[str, NDArray[np.intp]] = {}

    @property
    def chunk(self) -> Chunk:
        if self._chunk is None:
            (self._chunk,) = chunks_of([self.file.read(self.span)])
            tags = self._chunk.rows["tag"]
            order = np.argsort(tags, kind="stable")
            bounds = np.searchsorted(tags[order], range(len(self._chunk.tags) + 1)).tolist()
            for index, tag in enumerate(self._chunk.tags):
                self._rows_by_tag[tag] = order[bounds[index] : bounds[index + 1]]
        return self._chunk

    def rows(self, tag: str, forms: Sequence[int] | None = None) -> NDArray[np.intp]:
        form_of, rows = self.chunk.rows["form"], self._rows_by_tag[tag]
        return rows if forms is None else rows[np.isin(form_of[rows], forms)]

    def values(self, rows: NDArray[np.intp]) -> Iterator[Any]:
        chosen = np.zeros(len(self.chunk.rows), np.bool_)
        chosen[rows] = True
        return (point.value for point in points_in(self.chunk, chosen))
