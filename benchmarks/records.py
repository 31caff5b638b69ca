"""Writes events as torch and TF2 lay them out, many at a time with numpy."""

import os
import re
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tfrepair._format.rewrite import version_record
from tfrepair._format.scanner import frame, seal
from tfrepair._format.wire import delimited, varint

EPOCH = 1_700_000_000
RANDOM = np.random.default_rng(0)
BUCKETS = 60
_VALUES_AT_ONCE = 200_000
_FLOAT, _DOUBLE = b"\xaa\xbb\xcc\xdd", b"\xdd\xcc\xbb\xaa" * 2  # these mark where numbers go
_TIME_AT, _STEP_AT = 13, 22  # in a record


def simple_value(tag):
    return delimited(1, tag) + b"\x15" + _FLOAT


def tensor_value(tag):
    tensor = b"\x08\x01" + delimited(2, b"") + delimited(4, _FLOAT)
    return delimited(1, tag) + delimited(8, tensor) + _metadata(b"scalars")


def histogram_value(tag):
    figures = b"".join(bytes([number << 3 | 1]) + _DOUBLE for number in range(1, 6))
    lists = delimited(6, _DOUBLE * BUCKETS) + delimited(7, _DOUBLE * BUCKETS)
    return delimited(1, tag) + delimited(5, figures + lists)


def text_value(tag, text):
    return delimited(1, tag) + delimited(8, b"\x08\x07" + delimited(8, text)) + _metadata(b"text")


def hparams_value(**settings):
    entries = (
        delimited(1, delimited(1, name.encode()) + delimited(2, b"\x11" + struct.pack("<d", value)))
        for name, value in settings.items()
    )
    content = delimited(3, b"".join(entries))
    return delimited(1, b"_hparams_/session_start_info") + _metadata(b"hparams", content)


def _metadata(plugin, content=b""):
    return delimited(9, delimited(1, delimited(1, plugin) + (content and delimited(2, content))))


def event(time, step, *values):
    stamp = b"\x09" + struct.pack("<d", time) + b"\x10" + varint(step)
    return frame(stamp + delimited(5, b"".join(delimited(1, value) for value in values)))


def _random_floats(count):
    return RANDOM.random(count, np.float32)


def _random_histograms(count):
    """Each has a range of its own, so that no edge repeats."""
    low, high = -RANDOM.random((count, 1)), RANDOM.random((count, 1))
    limits = low + (high - low) * np.arange(1, BUCKETS + 1) / BUCKETS
    counts = RANDOM.integers(1, 500, (count, BUCKETS)).astype(float)
    sums = [(counts * limits**power).sum(axis=1, keepdims=True) for power in range(3)]
    return np.hstack([low, high, *sums, limits, counts])


class Step(NamedTuple):
    """What a job logs at every step."""

    tags: tuple[bytes, ...] = tuple(f"train/metric_{n}".encode() for n in range(20))
    encode: Callable[[bytes], bytes] = simple_value
    per_event: int = 1


@lru_cache(maxsize=8)
def _model(logged, width):
    """One step's records, where each of them begins, and the places of their numbers' bytes."""
    values, step = list(map(logged.encode, logged.tags)), 1 << 7 * (width - 1)
    starts = range(0, len(values), logged.per_event)
    records = [event(0, step, *values[start : start + logged.per_event]) for start in starts]
    model = b"".join(records)
    numbers = re.finditer(re.escape(_DOUBLE) + b"|" + re.escape(_FLOAT), model)
    places = [place for number in numbers for place in range(*number.span())]
    offsets = np.cumsum([0, *map(len, records[:-1])])
    return np.frombuffer(model, np.uint8), offsets, np.array(places)


def _records(logged, steps, times):
    """All of `steps` take the same number of bytes."""
    width = len(varint(int(steps[0])))
    model, offsets, places = _model(logged, width)
    records = np.tile(model, (len(steps), 1))
    records[:, offsets[:, None] + _TIME_AT + np.arange(8)] = times.view(np.uint8).reshape(-1, 1, 8)
    for byte in range(width):
        digits = steps >> 7 * byte & 127 | 128 * (byte < width - 1)
        records[:, offsets + _STEP_AT + byte] = digits[:, None]
    draw = _random_histograms if logged.encode is histogram_value else _random_floats
    records[:, places] = draw(len(steps) * len(logged.tags)).view(np.uint8).reshape(len(steps), -1)
    sealed = bytearray(records)
    seal(sealed)
    return sealed


def write_file(folder, began, records, pid=None):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{began}.node.{pid or began % 30_000}.0"
    with open(path, "wb") as file:
        file.write(version_record(began))
        file.writelines(records)
    os.utime(path, (began, began))  # or else --in-place would take the job for a live one


def write_attempt(folder, first, last, began, logged, opening=(), pid=None):
    """Steps `first` to `last`, ten to a second, after an event for each value of `opening`."""
    wider = {1 << bits for bits in range(7, 63, 7) if first < 1 << bits <= last}
    at_once = max(_VALUES_AT_ONCE // len(logged.tags), 1)
    bounds = sorted({*range(first, last + 1, at_once), *wider, last + 1})

    def records():
        yield from (event(began, 0, value) for value in opening)
        for low, high in pairwise(bounds):
            steps = np.arange(low, high)
            yield _records(logged, steps, began + 1 + (steps - first) / 10)

    write_file(folder, began, records(), pid)
