"""Edits to an event's payload that leave every other byte of it as it was."""

import struct
from collections.abc import Callable

from tfrepair._format import wire
from tfrepair._format.layout import SUMMARY, summary_indices
from tfrepair._format.scanner import frame

VERSION = b"brain.Event:2"
_TAG, _METADATA = 1, 9

ValueEdit = Callable[[int, bytes], bytes | None]


def version_record(wall_time: float) -> bytes:
    """The record that every event file should begin with."""
    return frame(b"\x09" + struct.pack("<d", wall_time) + wire.delimited(3, VERSION))


def edit_values(payload: bytes, edit: ValueEdit) -> bytes:
    """Replace each value by `edit(position, value)`, or remove it if that is None."""
    fields = list(wire.fields(payload))
    parts = [field.raw for field in fields]
    position = 0
    for index in summary_indices(fields):
        summary = []
        for field in wire.fields(fields[index].content):
            if field.number != 1:
                summary.append(field.raw)
                continue
            value = edit(position, field.content)
            position += 1
            if value is not None:
                summary.append(wire.delimited(1, value))
        parts[index] = wire.delimited(SUMMARY, b"".join(summary))
    return b"".join(parts)


def with_tag(value: bytes, tag: bytes) -> bytes:
    rest = (field.raw for field in wire.fields(value) if field.number != _TAG)
    return wire.delimited(_TAG, tag) + b"".join(rest)


def metadata_of(value: bytes) -> bytes:
    """The value's metadata field, ready to be appended to another value."""
    return b"".join(field.raw for field in wire.fields(value) if field.number == _METADATA)
