"""A stable sort of more points than fit in memory: sorted stretches wait in a temporary file."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Literal

import numpy as np

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._series.numbers import SCALAR, Scalars, gathered, joined

IN_MEMORY = 1 << 20  # points
_SAMPLES = 1024  # of the keys in each stretch, which tell where to cut it without reading it


@contextmanager
def sorted_by(key: str, parts: Iterable[Scalars], whole: int = 0) -> Iterator[Iterable[Scalars]]:
    """Take in all of `parts`, and give batches in order of `key`, as often as they are asked for.

    A key's points come in one batch, unless they are very many and more than `whole`. They then
    come in several batches that hold no other key.
    """
    size = max(IN_MEMORY, 8 * whole)
    batches = (_in_order(batch, key) for batch in gathered(parts, size))
    batch = next(batches, None)
    if batch is None or len(batch) < size:
        yield [] if batch is None else [batch]
        return
    with ExitStack() as stack:
        with _temporary_errors():
            merge = _Merge(stack.enter_context(tempfile.TemporaryFile()), key, size)
        while batch is not None:
            merge.add(batch)
            batch = next(batches, None)
        yield merge


def _in_order(points: Scalars, key: str) -> Scalars:
    keys = np.ascontiguousarray(points[key])
    return points if (keys[1:] >= keys[:-1]).all() else points.take(keys.argsort(kind="stable"))


@contextmanager
def _temporary_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = explain(error, tempfile.tempdir or "the temporary folder")
        raise TfrepairError(
            f"{cause}; a large table is sorted there, so set TMPDIR to a folder with room"
        ) from None


class _Merge:
    def __init__(self, file: IO[bytes], key: str, size: int) -> None:
        self._file, self._key = file, key
        self._stride = max(size // _SAMPLES, 1)
        self._samples_in_batch = max(size // self._stride // 2, 1)
        self._starts = [0]  # of each stretch, in points
        self._samples: list[Scalars] = []

    def add(self, points: Scalars) -> None:
        with _temporary_errors():
            self._file.write(points.view(np.uint8).data)
            self._file.flush()
        self._starts.append(self._starts[-1] + len(points))
        self._samples.append(points[self._key][:: self._stride].copy())

    def __iter__(self) -> Iterator[Scalars]:
        cursors = self._starts[:-1]

        def parts_until(bound: int, side: Literal["left", "right"]) -> Iterator[Scalars]:
            for index, samples in enumerate(self._samples):
                end = self._starts[index] + self._stride * int(samples.searchsorted(bound, side))
                points = self._read(cursors[index], min(end, self._starts[index + 1]))
                if count := int(points[self._key].searchsorted(bound, side)):
                    cursors[index] += count
                    yield points[:count]

        def batch_until(bound: int, side: Literal["left", "right"]) -> Iterator[Scalars]:
            if len(points := joined(list(parts_until(bound, side)))):
                points = _in_order(points, self._key)
                yield points

        bounds = np.sort(np.concatenate(self._samples))[:: self._samples_in_batch][1:]
        for bound, times in zip(*np.unique(bounds, return_counts=True), strict=True):
            if times == 1:
                yield from batch_until(bound, "right")
            else:  # this key alone could fill a batch
                yield from batch_until(bound, "left")
                yield from parts_until(bound, "right")
        yield from batch_until(np.iinfo(SCALAR[self._key]).max, "right")

    def _read(self, start: int, end: int) -> Scalars:
        if end <= start:
            return joined([])
        with _temporary_errors():
            self._file.seek(start * SCALAR.itemsize)
            return np.frombuffer(self._file.read((end - start) * SCALAR.itemsize), SCALAR)
