"""Writes a table as CSV or JSON Lines. Python runs for each column of a part, not each cell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import add
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from tfrepair._series.numbers import FLOAT, Numbers
from tfrepair._series.tables.spelling import csv_cell, json_cell, objects, spelled, spelled_rows
from tfrepair._series.tables.table import Cells, Column, Labels, TablePart, Write

_CELLS = 1 << 15  # at a time, so that their strings stay in the processor's cache
_CHARACTERS = 1 << 22


@contextmanager
def open_lines(file: BinaryIO, columns: Sequence[Column], as_json: bool) -> Iterator[Write]:
    names = [column.name for column in columns]
    if not as_json:
        file.write((",".join(map(csv_cell, names)) + "\n").encode())
    yield _Lines(file, names, as_json).write


class _Lines:
    """A line is pieces of text: each cell after its lead, and then an ending."""

    def __init__(self, file: BinaryIO, names: Sequence[str], as_json: bool) -> None:
        self._file, self._as_json = file, as_json
        self._quote = '"' if as_json else ""
        leads = [f",{json_cell(name)}:" if as_json else "," for name in names]
        leads[0] = "{" + leads[0][1:] if as_json else ""
        self._leads = objects(leads)
        self._ending = "}\n" if as_json else "\n"

    def write(self, part: TablePart) -> None:
        labels = {
            index: self._with_leads(index, column)
            for index, column in enumerate(part.dense)
            if isinstance(column, Labels)
        }
        widest = sum(max(map(len, texts), default=0) for texts in labels.values())
        widest += len(part.dense) if self._as_json else len(self._leads)
        max_rows = min(_CELLS // len(part.dense), _CHARACTERS // widest)
        sparse = len(self._leads) - len(part.dense)
        for start, end in part.slices(max_rows, _CELLS):
            pieces: list[list[str]] = []  # each has one for every row
            for index, column in enumerate(part.dense):
                if isinstance(column, Labels):
                    pieces.append(labels[index][column.codes[start:end]].tolist())
                else:
                    pieces += self._of_numbers(index, column.at(slice(start, end)))
            cells = part.cells.between(start, end) if part.cells else None
            if cells and self._is_mostly_floats(cells, end - start, sparse):
                pieces += [","] * (end - start), spelled_rows(cells.grid(end - start, sparse))
                cells = None
            if cells:
                flat = self._with_cells(pieces, cells, len(part.dense))
            else:
                flat = _interleaved([*pieces, [self._ending] * (end - start)])
            self._file.write("".join(flat).encode())

    def _is_mostly_floats(self, cells: Cells, rows: int, columns: int) -> bool:
        """In CSV, such cells are quicker to spell a row at a time."""
        floats = np.count_nonzero(cells.numbers.types == FLOAT)
        return not self._as_json and bool(2 * floats > rows * columns)

    def _with_leads(self, index: int, labels: Labels) -> NDArray[np.object_]:
        lead, spell = self._leads[index], json_cell if self._as_json else csv_cell
        empty = "" if self._as_json else lead
        return objects([empty if value is None else lead + spell(value) for value in labels.values])

    def _of_numbers(self, index: int, numbers: Numbers) -> list[list[str]]:
        """A number that fills many rows, as a histogram's step does, is spelled once."""
        bits, types = numbers
        is_new = np.ones(len(bits), bool)
        is_new[1:] = (bits[1:] != bits[:-1]) | (types[1:] != types[:-1])
        if 4 * np.count_nonzero(is_new) > len(bits):
            return self._leads_and_texts(index, numbers)
        once = objects(list(map(add, *self._leads_and_texts(index, numbers.at(is_new)))))
        return [once.take(is_new.cumsum() - 1).tolist()]

    def _leads_and_texts(self, index: int, numbers: Numbers) -> list[list[str]]:
        texts, lead = spelled(numbers, self._quote), self._leads[index]
        if self._as_json and not numbers.types.all():
            return [[lead if text else "" for text in texts], texts]
        return [[lead] * len(texts), texts]

    def _with_cells(self, pieces: list[list[str]], cells: Cells, dense: int) -> list[str]:
        rows, width = len(pieces[0]), len(pieces) + 1
        counts = np.bincount(cells.rows, minlength=rows)
        ends = counts.cumsum()
        starts = np.arange(rows) * width + 2 * (ends - counts)
        flat = np.empty(rows * width + 2 * len(cells.rows), object)
        for index, texts in enumerate(pieces):
            flat[starts + index] = objects(texts)
        places = cells.rows * width + len(pieces) + 2 * np.arange(len(cells.rows))
        flat[places + 1] = objects(spelled(cells.numbers, self._quote))
        endings = starts + len(pieces) + 2 * counts
        if self._as_json:
            flat[places], flat[endings] = self._leads[dense + cells.columns], self._ending
        else:
            filled = counts > 0
            before = np.roll(cells.columns, 1)
            before[(ends - counts)[filled]] = -1
            last = np.full(rows, -1)
            last[filled] = cells.columns[ends[filled] - 1]
            flat[places] = _commas(cells.columns - before, "")
            flat[endings] = _commas(len(self._leads) - dense - 1 - last, self._ending)
        result: list[str] = flat.tolist()
        return result


def _interleaved(pieces: list[list[str]]) -> list[str]:
    flat = [""] * (len(pieces) * len(pieces[0]))
    for index, texts in enumerate(pieces):
        flat[index :: len(pieces)] = texts
    return flat


def _commas(counts: NDArray[np.integer], ending: str) -> NDArray[np.object_]:
    used = np.flatnonzero(np.bincount(counts))
    by_count = np.empty(counts.max(initial=0) + 1, object)
    by_count[used] = objects(["," * count + ending for count in used.tolist()])
    return by_count.take(counts)
