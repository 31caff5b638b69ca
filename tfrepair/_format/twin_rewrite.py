"""The scanner in plain Python: choosing rows and writing records anew, as `c/rewrite.h` does it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from tfrepair._format import wire
from tfrepair._format.batch import ROW, SIEVE, Sieve
from tfrepair._format.layout import SUMMARY, summary_indices

_TIME, _STEP = 1, 2
_VALUE, _TAG, _NODE_NAME = 1, 1, 7


def sift(rows: bytes, mask: bytes, sieves: bytes) -> bytes:
    """`mask`, less the rows that their sieve stops.

    There is a sieve for each tag index, and a last one for records without values.
    """
    by_tag = [Sieve._make(fields) for fields in SIEVE.iter_unpack(sieves)]
    seen = [sieve.seen for sieve in by_tag]
    kept = bytearray(mask)
    for row, (_, step, _, _, tag, form, _, _) in enumerate(ROW.iter_unpack(rows)):
        sieve = by_tag[tag]
        if kept[row] and sieve.forms >> form & 1:
            is_skipped = sieve.every > 1 and seen[tag] % sieve.every and seen[tag] != sieve.last
            seen[tag] += 1
            if is_skipped or not sieve.low <= step <= sieve.high:
                kept[row] = 0
    return bytes(kept)


def rewrite_payloads(
    payloads: Iterable[bytes], mask: bytes | None, steps: bytes | None, names: dict[bytes, bytes]
) -> Iterator[bytes]:
    new_steps = None if steps is None else memoryview(steps).cast("q")
    row = 0
    for payload in payloads:
        event = _Event(payload, names)
        count = len(event.values) or 1
        wanted = [event.step] * count if new_steps is None else new_steps[row : row + count]
        marks = b"\1" * count if mask is None else mask[row : row + count]
        kept = [(at, wanted[at]) for at in range(min(len(wanted), len(marks))) if marks[at]]
        row += count
        if kept == [(at, event.step) for at in range(count)] and not event.is_renamed:
            yield payload
        else:
            yield from event.payloads(kept)
    if any(given is not None and len(given) != row for given in (mask, new_steps)):
        raise ValueError("the records have another number of rows")


class _Event:
    def __init__(self, payload: bytes, names: dict[bytes, bytes]) -> None:
        self.fields = list(wire.fields(payload))
        self.summaries = summary_indices(self.fields)
        self.step = 0
        for field in self.fields:
            if field.number == _STEP:
                unsigned, _ = wire.read_varint(field.raw, wire.read_varint(field.raw, 0)[1])
                self.step = unsigned - (unsigned >> 63 << 64)
        self.is_renamed = False
        self.values: list[bytes] = []  # as whole fields, renamed
        self.unknown = [b""]  # the summary's other fields before its first value, and after each
        for index in self.summaries:
            for field in wire.fields(self.fields[index].content):
                if field.number == _VALUE:
                    self.values.append(self._renamed(field, names) if names else field.raw)
                    self.unknown.append(b"")
                else:
                    self.unknown[-1] += field.raw

    def _renamed(self, value: wire.Field, names: dict[bytes, bytes]) -> bytes:
        fields = list(wire.fields(value.content))
        parts = {field.number: field.content for field in fields}
        name = names.get(parts.get(_TAG) or parts.get(_NODE_NAME, b""))
        if name is None:
            return value.raw
        self.is_renamed = True
        rest = b"".join(field.raw for field in fields if field.number != _TAG)
        return wire.delimited(_VALUE, wire.delimited(_TAG, name) + rest)

    def payloads(self, kept: list[tuple[int, int]]) -> Iterator[bytes]:
        """One for each run of values at one step. `kept` has their positions and steps."""
        runs = [(step, [at for at, _ in run]) for step, run in groupby(kept, lambda each: each[1])]
        bounds = [0, *(positions[0] for _, positions in runs[1:]), len(self.values)]
        for (step, positions), start, stop in zip(runs, bounds, bounds[1:], strict=False):
            staying = set(positions)
            summary = self.unknown[0] if not start else b""
            for at in range(start, stop):
                summary += self.values[at] * (at in staying) + self.unknown[at + 1]
            yield self._payload(step, wire.delimited(SUMMARY, summary))

    def _payload(self, step: int, summary: bytes) -> bytes:
        moves = step != self.step
        owed = wire.varint(_STEP << 3) + wire.varint(step) if moves and step else b""
        parts = []
        for index, field in enumerate(self.fields):
            if field.number != _TIME:
                parts.append(owed)
                owed = b""
            if field.number == SUMMARY and self.values:
                parts.append(summary * (index == self.summaries[-1]))
            elif field.number != _STEP or not moves:
                parts.append(field.raw)
        return b"".join(parts) + owed
