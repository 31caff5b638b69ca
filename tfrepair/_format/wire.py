"""The protobuf wire format, for what protobuf cannot do: edits that keep all other bytes."""

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, GROUP, GROUP_END, FIXED32 = range(6)
MAX_GROUP_DEPTH = 32


class WireError(ValueError):
    """The bytes are not a protobuf message."""


class Field(NamedTuple):
    number: int
    wire_type: int
    content: bytes  # of a fixed-width or delimited field
    raw: bytes  # the whole field, key included


def read_varint(data: bytes, at: int, max_bytes: int = 10) -> tuple[int, int]:
    """Return the number at `at`, and the offset after it."""
    value = 0
    for count, byte in enumerate(data[at : at + max_bytes]):
        value |= (byte & 127) << 7 * count
        if byte < 128:
            if value >> 64:
                break
            return value, at + count + 1
    raise WireError


def read_head(data: bytes, at: int) -> tuple[int, int, int, int]:
    """Return a field's number and wire type, and the offset and size of its content."""
    key, at = read_varint(data, at, 5)
    wire_type = key & 7
    if key >> 32 or key < 8 or wire_type > FIXED32:
        raise WireError
    size = 8 if wire_type == FIXED64 else 4 if wire_type == FIXED32 else 0
    if wire_type == VARINT:
        _, at = read_varint(data, at)
    elif wire_type == DELIMITED:
        size, at = read_varint(data, at, 5)
    return key >> 3, wire_type, at, size


def _skip_group(data: bytes, at: int, opened: int, depth: int) -> int:
    while depth < MAX_GROUP_DEPTH:
        number, wire_type, at, size = read_head(data, at)
        if wire_type == GROUP_END:
            if number == opened:
                return at
            break
        at = _skip_group(data, at, number, depth + 1) if wire_type == GROUP else at + size
    raise WireError


def fields(data: bytes) -> Iterator[Field]:
    start = 0
    while start < len(data):
        number, wire_type, at, size = read_head(data, start)
        end = _skip_group(data, at, number, 0) if wire_type == GROUP else at + size
        if end > len(data) or wire_type == GROUP_END:
            raise WireError
        yield Field(number, wire_type, data[at : at + size], data[start:end])
        start = end


def varint(value: int) -> bytes:
    value &= 2**64 - 1
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def delimited(number: int, content: bytes) -> bytes:
    return varint(number << 3 | DELIMITED) + varint(len(content)) + content
