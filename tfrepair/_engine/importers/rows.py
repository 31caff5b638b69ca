"""What every importer yields: rows of a log, with their values in columns."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Value = float | int | str
EXACT_LIMIT = 2**53  # a double holds every integer up to here


class RowValues(NamedTuple):
    """Values in the order of their rows."""

    row: Ints
    tag: Ints
    number: NDArray[np.float64]
    other: NDArray[np.object_]  # text, or an integer that no double holds; else None

    def take(self, chosen: slice | Ints) -> "RowValues":
        return RowValues._make(column[chosen] for column in self)


class LogRows(NamedTuple):
    steps: Ints
    lines: Ints  # where each row begins in its file
    values: RowValues  # every row has at least one

    def part(self, start: int, end: int) -> "LogRows":
        values = self.values.take(slice(*np.searchsorted(self.values.row, (start, end))))
        values = values._replace(row=values.row - start)
        return LogRows(self.steps[start:end], self.lines[start:end], values)


class Tags(dict[str, int]):
    """Numbers each tag when it is first looked up."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __missing__(self, name: str) -> int:
        self[name] = len(self.names)
        self.names.append(name)
        return self[name]


def numbers_at(row: Ints, tag: Ints, number: NDArray[np.float64]) -> RowValues:
    return RowValues(row, tag, number, np.empty(len(row), object))


def values_of(values: Sequence[tuple[int, int, Value]]) -> RowValues:
    """From each value's row, tag and value."""
    rows, tags, found = zip(*values, strict=True) if values else ((), (), ())
    numbers = [value if isinstance(value, float) else 0.0 for value in found]
    others = [None if isinstance(value, float) else value for value in found]
    return RowValues(
        np.array(rows, np.int64),
        np.array(tags, np.int64),
        np.array(numbers, np.float64),
        np.array(others, object),
    )


def interleave(parts: Iterable[RowValues]) -> RowValues:
    """Join the values of the same rows. Within a row they keep the order of `parts`."""
    joined = RowValues._make(map(np.concatenate, zip(*parts, strict=True)))
    return joined.take(np.argsort(joined.row, kind="stable"))


def rows_with_values(steps: Iterable[int], lines: Iterable[int], values: RowValues) -> LogRows:
    rows = LogRows(np.asarray(steps, np.int64), np.asarray(lines, np.int64), values)
    filled = np.zeros(len(rows.steps), bool)
    filled[values.row] = True
    if filled.all():
        return rows
    renumbered = np.cumsum(filled, dtype=np.int64)[values.row] - 1
    return LogRows(rows.steps[filled], rows.lines[filled], values._replace(row=renumbered))


def whole_number(number: int) -> float | int:
    """An integer as a double, unless only an int64 holds it."""
    if EXACT_LIMIT < abs(number) < 2**63:
        return number
    return float(str(number))  # `float(number)` raises where this gives infinity
