"""Scalars as numpy records that keep floats and 64-bit integers exact, side by side."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._format.tensors import DTYPES, INT64, UINT64

# How the 8 bytes of a number are read. Each is a bit, so that those of a column can be joined.
MISSING = 0
FLOAT = 1
NATURAL = 2  # an int64 that is not negative, and so a uint64 too
NEGATIVE = 4  # an int64
HUGE = 8  # a uint64 beyond the range of int64
LONG = 16  # with one of the three: an integer that a double may round
INTEGER = NATURAL | NEGATIVE | HUGE

SCALAR = np.dtype(
    [("step", "i8"), ("wall_time", "f8"), ("bits", "i8"), ("tag", "i4"), ("type", "u1")], align=True
)
Scalars = NDArray[np.void]

_LAST_EXACT = 2**53
_IS_INTEGER = np.zeros(256, bool)
_IS_INTEGER[[code for code, dtype in DTYPES.items() if "float" not in dtype.name]] = True


class Numbers(NamedTuple):
    bits: NDArray[np.int64]
    types: NDArray[np.uint8]

    @classmethod
    def of(cls, points: Scalars) -> "Numbers":
        return cls(np.ascontiguousarray(points["bits"]), np.ascontiguousarray(points["type"]))

    @classmethod
    def plain(cls, values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> "Numbers":
        """From an array of float64 or int64."""
        bits = np.ascontiguousarray(values).view(np.int64)
        types = np.full(len(bits), FLOAT if values.dtype.kind == "f" else NEGATIVE, np.uint8)
        if missing is not None:
            types[missing] = MISSING
        return cls(bits, types)

    def at(self, where: Any) -> "Numbers":
        return Numbers(self.bits[where], self.types[where])

    def joined_types(self) -> int:
        return int(np.bitwise_or.reduce(self.types))

    def doubles(self) -> NDArray[np.float64]:
        """The nearest double to each number."""
        doubles = self.bits.view(np.float64)
        if self.joined_types() & INTEGER:
            doubles = np.where(self.types & INTEGER, self.bits, doubles)
            doubles = np.where(self.types & HUGE, self.bits.view(np.uint64), doubles)
        return doubles

    def integers(self) -> NDArray[np.object_]:
        """Python's integer for each that is one, and None for the rest."""
        integers = np.full(len(self.bits), None, object)
        for types, dtype in ((NATURAL | NEGATIVE, np.int64), (HUGE, np.uint64)):
            chosen = (self.types & types) != 0
            integers[chosen] = self.bits[chosen].view(dtype)
        return integers

    def cast(self, types: int) -> NDArray[Any]:
        """The numbers in the dtype of a column that holds `types`."""
        dtype = dtype_for(types)
        return self.doubles() if dtype == "float64" and types & INTEGER else self.bits.view(dtype)

    def exactly(self) -> NDArray[Any]:
        """The numbers in the one dtype that holds them all, or else as Python's own."""
        types = self.joined_types()
        if not is_rounded(types):
            return self.cast(types)
        return np.where(self.types == FLOAT, self.doubles().astype(object), self.integers())


def dtype_for(types: int) -> str:
    if types & FLOAT or not types or (types & NEGATIVE and types & HUGE):
        return "float64"
    return "uint64" if types & HUGE else "int64"


def is_rounded(types: int) -> bool:
    """Whether no one dtype holds all of these numbers exactly."""
    return bool(types & LONG) and dtype_for(types) == "float64"


def _types_of(integers: NDArray[np.int64], unsigned: NDArray[np.bool_] | bool) -> NDArray[np.uint8]:
    types = np.where(integers >= 0, NATURAL, np.where(unsigned, HUGE, NEGATIVE)).astype(np.uint8)
    types[(integers > _LAST_EXACT) | (integers < -_LAST_EXACT) | (types == HUGE)] |= LONG
    return types


def numbers_of(values: NDArray[Any]) -> Numbers:
    """The inverse of `Numbers.exactly`."""
    if values.dtype.kind == "f":
        return Numbers.plain(values)
    if values.dtype != object:
        bits = values.view(np.int64)
        return Numbers(bits, _types_of(bits, values.dtype.kind == "u"))
    numbers = Numbers.plain(values.astype(np.float64))
    chosen = np.array([isinstance(value, int) for value in values], bool)
    bits = (values[chosen] % 2**64).astype(np.uint64).view(np.int64)
    numbers.bits[chosen], numbers.types[chosen] = bits, _types_of(bits, values[chosen] > 0)
    return numbers


def scalars_of(rows: NDArray[np.void], tags: NDArray[np.int32]) -> Scalars:
    """From a scanner's rows that hold numbers, and the index of each one's tag."""
    points = np.zeros(len(rows), SCALAR)
    points["step"], points["wall_time"], points["tag"] = rows["step"], rows["wall_time"], tags
    points["bits"], points["type"] = rows["number"].view(np.int64), FLOAT
    integers = _IS_INTEGER.take(rows["dtype"]).nonzero()[0]
    if len(integers):
        dtypes, bits = rows["dtype"][integers], points["bits"][integers]
        narrow = (dtypes != INT64) & (dtypes != UINT64)  # the scanner made doubles of these
        bits[narrow] = bits[narrow].view(np.float64)
        points["bits"][integers], points["type"][integers] = bits, _types_of(bits, dtypes == UINT64)
    return points


def joined(parts: Sequence[Scalars]) -> Scalars:
    """`np.concatenate`, which copies records field by field unless it sees them as bytes."""
    if len(parts) < 2:
        return parts[0] if parts else np.zeros(0, SCALAR)
    return np.concatenate([part.view(np.uint8) for part in parts]).view(SCALAR)


def gathered(parts: Iterable[Scalars], size: int) -> Iterator[Scalars]:
    """The same points, in batches of at least `size` but for the last."""
    waiting, count = [], 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= size:
            batch, waiting, count = joined(waiting), [], 0
            yield batch
    if count:
        yield joined(waiting)
