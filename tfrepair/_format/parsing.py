"""Parses an Event only if all of TensorBoard's loaders would."""

from typing import Any

from google.protobuf.descriptor import FieldDescriptor as Type
from google.protobuf.message import DecodeError

from tfrepair._format import wire
from tfrepair._format.layout import values_of
from tfrepair._format.schema import Event

_WIRE_TYPES = {
    Type.TYPE_DOUBLE: wire.FIXED64,
    Type.TYPE_FLOAT: wire.FIXED32,
    Type.TYPE_BYTES: wire.DELIMITED,
    Type.TYPE_STRING: wire.DELIMITED,
    Type.TYPE_MESSAGE: wire.DELIMITED,
}


def parse_strictly(payload: bytes) -> tuple[Any, list[int]] | None:
    """Return the event and the encoded size of each of its values, or None."""
    try:
        event = Event.FromString(payload)
        event.DiscardUnknownFields()
        if event.SerializeToString() == payload:
            return event, [value.ByteSize() for value in event.summary.value]
        _check_wire_types(payload, event)
    except (DecodeError, UnicodeDecodeError, wire.WireError):
        return None
    return event, [len(value) for value in values_of(payload)]


def _check_wire_types(data: bytes, message: Any) -> None:
    """Python skips a known field of the wrong wire type, but the Rust server stops at it."""
    for field in wire.fields(data):
        known = message.DESCRIPTOR.fields_by_number.get(field.number)
        if known is None:
            continue
        member = getattr(message, known.name)
        repeated = hasattr(member, "extend")
        expected = _WIRE_TYPES.get(known.type, wire.VARINT)
        if field.wire_type != expected:
            if not repeated or field.wire_type != wire.DELIMITED:
                raise wire.WireError
            at = 0
            while expected == wire.VARINT and at < len(field.content):
                _, at = wire.read_varint(field.content, at)
        elif known.type == Type.TYPE_MESSAGE:
            blank = getattr(type(message)(), known.name)
            _check_wire_types(field.content, blank.add() if repeated else blank)
