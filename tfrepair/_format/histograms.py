"""Decodes many histograms at once, into flat arrays.

The C scanner takes the usual encodings. Its twin is `values.histogram_of`, which takes the rest.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._format import scanner
from tfrepair._format.schema import Event
from tfrepair._format.values import MalformedValue, histogram_of

# As HistogramHead in c/histogram.h.
_HEAD = np.dtype([("size", "i8"), ("has_sums", "i8"), ("sums", "f8", 2)])
_NOT_DECODED = -1


class Histograms(NamedTuple):
    """Several of `values.Histogram`. One that is malformed has no buckets."""

    sizes: NDArray[np.int64]  # how many buckets each has
    buckets: NDArray[np.float64]  # one's after another's: rows of left edge, right edge and count
    has_sums: NDArray[np.bool_]
    sums: NDArray[np.float64]  # rows of sum and sum of squares
    malformed: dict[int, MalformedValue]  # by index

    @classmethod
    def joined(cls, parts: Sequence["Histograms"]) -> "Histograms":
        """Of parts in which none is malformed."""
        sizes, buckets, has_sums, sums, _ = zip(*parts, strict=True)
        join = np.concatenate
        return cls(join(sizes), join(buckets), join(has_sums), join(sums), {})

    def each(self) -> list[NDArray[np.float64]]:
        """Each one's buckets, as a view."""
        bounds = pairwise([0, *self.sizes.cumsum().tolist()])
        return [self.buckets[start:end] for start, end in bounds]


def histograms_at(
    records: bytes, offsets: NDArray[Any], positions: NDArray[Any], *, trimmed: bool
) -> Histograms:
    """The values that have these positions in the valid records at these offsets."""
    if scanner.NAME == "Python":
        heads, buckets = np.zeros(len(offsets), _HEAD), np.zeros((0, 3))
        heads["size"] = _NOT_DECODED
    else:
        from tfrepair._format._scanner import decode_histograms

        places = np.column_stack([offsets, positions]).astype(np.int64).tobytes()
        packed_heads, packed_buckets = decode_histograms(records, places, trimmed)
        heads = np.frombuffer(packed_heads, _HEAD).copy()
        buckets = np.frombuffer(packed_buckets).reshape(-1, 3)

    rest = np.flatnonzero(heads["size"] == _NOT_DECODED)
    heads["size"][rest] = 0
    gaps = heads["size"].cumsum()[rest]  # where their buckets belong
    parts, malformed = [], {}
    parsed, values = -1, []
    for index in rest.tolist():
        if offsets[index] != parsed:
            parsed = int(offsets[index])
            values = Event.FromString(scanner.payload_at(records, parsed)).summary.value
        try:
            own, *sums = histogram_of(values[positions[index]], trimmed=trimmed)
        except MalformedValue as error:
            malformed[index] = error
            continue
        parts.append(own)
        heads[index] = (len(own), False, 0) if sums[0] is None else (len(own), True, sums)
    if parts:
        buckets = np.insert(buckets, gaps.repeat(heads["size"][rest]), np.concatenate(parts), 0)
    return Histograms(heads["size"], buckets, heads["has_sums"] != 0, heads["sums"], malformed)
