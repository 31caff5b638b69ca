"""Writes the benchmark's inputs: `python benchmarks/logs.py NAME FOLDER`.

Events are laid out as torch and TF2 write them, many at a time with numpy.
"""

import struct
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from tfrepair._format.rewrite import version_record
from tfrepair._format.scanner import frame, seal
from tfrepair._format.wire import delimited, varint

EPOCH = 1_700_000_000
TAGS = [f"train/metric_{n}".encode() for n in range(20)]
STEPS_AT_ONCE = 10_000
RANDOM = np.random.default_rng(0)
NUMBER = b"\xaa\xbb\xcc\xdd"  # stands in for a value, to find where it goes


def simple_value(tag):
    return delimited(1, tag) + b"\x15" + NUMBER


def tensor_value(tag):
    tensor = b"\x08\x01" + delimited(2, b"") + delimited(4, NUMBER)
    return delimited(1, tag) + delimited(8, tensor) + delimited(9, delimited(1, b"\x0a\x07scalars"))


def event(time, step, value):
    stamp = b"\x09" + struct.pack("<d", time) + b"\x10" + varint(step)
    return frame(stamp + delimited(5, delimited(1, value)))


def scalar_records(steps, times, encode):
    """One record for each tag at each step. All of `steps` take the same number of bytes."""
    width, columns = len(varint(int(steps[0]))), []
    for tag in TAGS:
        model = event(0, int(steps[0]), encode(tag))
        records = np.tile(np.frombuffer(model, np.uint8), (len(steps), 1))
        records[:, 13:21] = times.view(np.uint8).reshape(-1, 8)
        for byte in range(width):
            records[:, 22 + byte] = steps >> 7 * byte & 127 | 128 * (byte < width - 1)
        at = model.index(NUMBER)
        records[:, at : at + 4] = RANDOM.random((len(steps), 1), np.float32).view(np.uint8)
        columns.append(records)
    sealed = bytearray(np.hstack(columns).tobytes())
    seal(sealed)
    return sealed


def write_attempt(folder, first, last, began, encode):
    folder.mkdir(parents=True, exist_ok=True)
    wider = {1 << bits for bits in range(7, 63, 7) if first < 1 << bits <= last}
    bounds = sorted({*range(first, last + 1, STEPS_AT_ONCE), *wider, last + 1})
    with open(folder / f"events.out.tfevents.{began}.node.{began % 30_000}.0", "wb") as file:
        file.write(version_record(began))
        for low, high in pairwise(bounds):
            steps = np.arange(low, high)
            file.write(scalar_records(steps, began + 1 + (steps - first) / 10, encode))


def resumed_job(folder, events, encode=simple_value):
    """Killed after 60% of the events, and resumed from a checkpoint 5% of them earlier."""
    steps = events // len(TAGS)
    killed, saved = steps * 60 // 100, steps * 55 // 100
    write_attempt(folder, 1, killed, EPOCH, encode)
    write_attempt(folder, saved + 1, saved + steps - killed, EPOCH + steps + 60, encode)


def many_runs(folder):
    """Every tenth run has a resume."""
    for run in range(2000):
        if run % 10:
            write_attempt(folder / f"run-{run}", 1, 50, EPOCH, simple_value)
        else:
            resumed_job(folder / f"run-{run}", 1000)


def images(folder):
    folder.mkdir(parents=True)
    with open(folder / f"events.out.tfevents.{EPOCH}.node.1.0", "wb") as file:
        file.write(version_record(EPOCH))
        for step in range(1, 5001):
            picture = delimited(4, delimited(4, b"\x89PNG\r\n\x1a\n" + RANDOM.bytes(200_000)))
            file.write(event(EPOCH + step, step, simple_value(b"loss")))
            file.write(event(EPOCH + step, step, delimited(1, b"samples") + picture))


def damage(folder, block):
    """1 GB of junk between two records."""
    folder.mkdir(parents=True)
    with open(folder / f"events.out.tfevents.{EPOCH}.node.1.0", "wb") as file:
        file.write(version_record(EPOCH))
        while file.tell() < 10**9:
            file.write(block())
        file.write(event(EPOCH + 1, 1, simple_value(b"loss")))


def false_headers():
    """Each has a good checksum, and the beginning of a payload that fits its length."""
    return frame(delimited(4, bytes(500_000)))[:16] * 100_000


def keras_csv(folder):
    folder.mkdir(parents=True)
    rows = np.column_stack([np.arange(1_000_000), RANDOM.random((1_000_000, 4))])
    header, formats = "epoch,acc,loss,val_acc,val_loss", ["%d"] + ["%.16g"] * 4
    np.savetxt(folder / "history.csv", rows, formats, ",", header=header, comments="")


WRITERS = {
    "small": partial(resumed_job, events=2000),
    "scalars-1m": partial(resumed_job, events=10**6),
    "scalars-10m": partial(resumed_job, events=10**7),
    "scalars-100m": partial(resumed_job, events=10**8),
    "tensors-10m": partial(resumed_job, events=10**7, encode=tensor_value),
    "images": images,
    "runs": many_runs,
    "zeros": partial(damage, block=lambda: bytes(10**7)),
    "noise": partial(damage, block=lambda: RANDOM.bytes(10**7)),
    "headers": partial(damage, block=false_headers),
    "csv": keras_csv,
}

if __name__ == "__main__":
    WRITERS[sys.argv[1]](Path(sys.argv[2]))
