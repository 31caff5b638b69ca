"""Gives values new tags and steps as they are written. Every other byte of an event stays."""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from tfrepair._commands.edit.choose import STEPPED_FORMS
from tfrepair._commands.edit.sparse import read_around
from tfrepair._format import wire
from tfrepair._format.batch import Rows
from tfrepair._format.rewrite import edit_values, with_tag
from tfrepair._format.scanner import scan_whole, seal
from tfrepair._history import OutputFile, Patch, Span

_STEP = 2
_HEADER, _FOOTER = struct.Struct("<Q4x"), bytes(4)
_TIME_SIZE = 9


class Rewrite(NamedTuple):
    """Tags are those of the repaired history, which are always UTF-8."""

    names: Mapping[bytes, bytes]
    shifts: Mapping[bytes, int]
    other_shift: int  # for records without values

    def apply(self, records: bytes) -> bytes:
        rewritten = bytearray()
        for at, batch in scan_whole(records):
            for payload in self._payloads(records[at : at + batch.size], batch.rows()):
                rewritten += _HEADER.pack(len(payload)) + payload + _FOOTER
        seal(rewritten)
        return bytes(rewritten)

    def _payloads(self, records: bytes, rows: Rows) -> Iterator[bytes]:
        old = list(rows.tags)
        new = [self.names.get(tag) for tag in old]
        shifts = [self.shifts.get(tag, 0) for tag in old]
        tags, steps = rows.tag.tolist(), rows.step.tolist()
        offsets = [*rows.offset.tolist(), len(records)]
        row, count = 0, len(tags)
        while row < count:
            end = row + 1
            while offsets[end] == offsets[row]:
                end += 1
            payload, tag, step = (
                records[offsets[row] + 12 : offsets[end] - 4],
                tags[row],
                steps[row],
            )
            if tag < 0:
                moves = self.other_shift and rows.form[row] in STEPPED_FORMS
                yield _with_step(payload, step + self.other_shift) if moves else payload
            elif end - row > 1:
                yield from _edit(payload, step, [(new[t], shifts[t]) for t in tags[row:end]])
            elif new[tag] is None and not shifts[tag]:
                yield payload
            elif quick := _edit_usual(payload, step, shifts[tag], old[tag], new[tag]):
                yield quick
            else:
                yield from _edit(payload, step, [(new[tag], shifts[tag])])
            row = end


def _edit(payload: bytes, step: int, values: list[tuple[bytes | None, int]]) -> Iterator[bytes]:
    """Each value has its new tag, if any, and its shift. Those that move apart are split up."""
    for shift in dict.fromkeys(shift for _, shift in values):

        def edit(position: int, value: bytes, shift: int = shift) -> bytes | None:
            tag, own_shift = values[position]
            if own_shift != shift:
                return None
            return value if tag is None else with_tag(value, tag)

        is_same = all(each == (None, shift) for each in values)
        edited = payload if is_same else edit_values(payload, edit)
        yield _with_step(edited, step + shift) if shift else edited


def _with_step(payload: bytes, step: int) -> bytes:
    others = [field for field in wire.fields(payload) if field.number != _STEP]
    at = 1 if others and others[0].number < _STEP else 0
    parts = [field.raw for field in others]
    return b"".join([*parts[:at], _step_field(step), *parts[at:]])


def _edit_usual(payload: bytes, step: int, shift: int, old: bytes, new: bytes | None) -> bytes:
    """Several times quicker, for an event as writers lay it out: time, step, and one value that
    begins with its tag. Empty for any other.
    """
    field = _step_field(step)
    at = _TIME_SIZE + len(field)
    before, after = _openings(len(payload) - at, old, new or old)
    if before and payload[0] == 0x09 and payload.startswith(field + before, _TIME_SIZE):
        rest = payload[at + len(before) :]
        return payload[:_TIME_SIZE] + _step_field(step + shift) + after + rest
    return b""


@lru_cache(maxsize=64)
def _step_field(step: int) -> bytes:
    return b"\x10" + wire.varint(step) if step else b""


@lru_cache(maxsize=1 << 14)
def _openings(size: int, old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """How a summary field of `size` bytes and one value begins, with the old tag and the new."""

    def opening(tag: bytes, rest: int) -> bytes:
        head = wire.delimited(1, tag)
        for key in (b"\x0a", b"\x2a"):
            head = key + wire.varint(len(head) + rest) + head
        return head

    longest = size - len(opening(old, 0))
    for rest in range(longest, max(longest - 9, -1), -1):
        if len(opening(old, rest)) + rest == size:
            return opening(old, rest), opening(new, rest)
    return b"", b""


class EditedFile(OutputFile):
    """An output file whose spans may be rewritten, and which knows its size."""

    def __init__(self, file: OutputFile) -> None:
        super().__init__(file.source, file.segments)
        self.name, self.header = file.name, file.header
        self._rewrites: dict[Span, Rewrite] = {}
        self._size: int | None = None

    def rewrite(self, span: Span, rewrite: Rewrite) -> None:
        self._rewrites[span] = rewrite
        self.patches.setdefault(span, Patch())  # which keeps it from being copied as it is

    def read(self, span: Span) -> bytes:
        records = read_around(span) or span.read()
        if any(patch := self.patches.get(span, Patch())):
            records = patch.apply(records)
        return self._rewrites[span].apply(records) if span in self._rewrites else records

    def parts(self) -> Iterator[bytes | tuple[int, int]]:
        size = 0
        for part in super().parts():
            size += len(part) if isinstance(part, bytes) else part[1] - part[0]
            yield part
        self._size = size

    def size(self) -> int:
        """Free once the file has been written; otherwise it is made, and thrown away."""
        if self._size is None:
            for _ in self.parts():
                pass
        return self._size or 0
