"""Finds the values among the encoded fields of an event."""

from collections.abc import Sequence

from tfrepair._format import wire

SUMMARY, _ONEOF = 5, range(3, 10)


def summary_indices(fields: Sequence[wire.Field]) -> list[int]:
    """The fields that protobuf merges into the summary: another member of the oneof resets it."""
    found: list[int] = []
    for index, field in enumerate(fields):
        if field.number == SUMMARY:
            found.append(index)
        elif field.number in _ONEOF:
            found.clear()
    return found


def values_of(payload: bytes) -> list[bytes]:
    """The event's encoded `Summary.Value` messages."""
    fields = list(wire.fields(payload))
    summaries = (wire.fields(fields[index].content) for index in summary_indices(fields))
    return [field.content for summary in summaries for field in summary if field.number == 1]
