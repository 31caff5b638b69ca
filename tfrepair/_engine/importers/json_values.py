"""Turns JSON objects, each with a step, into rows."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tfrepair._engine.importers.cells import MAX_ITEMS, as_step
from tfrepair._engine.importers.rows import (
    LogRows,
    Tags,
    Value,
    rows_with_values,
    values_of,
    whole_number,
)

_MAX_DEPTH, _BATCH = 16, 4096
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)


class JsonRow(NamedTuple):
    line: int
    step: int
    values: dict[str, Any]


def rows_of(
    objects: Iterator[JsonRow], tags: Tags, tag_of: Callable[[str], str] = str
) -> Iterator[LogRows]:
    while batch := list(islice(objects, _BATCH)):
        values = [
            (index, tags[tag], value)
            for index, row in enumerate(batch)
            for key, item in row.values.items()
            for tag, value in _flatten(tag_of(_encodable(key)), item, 0)
        ]
        lines, steps, _ = zip(*batch, strict=True)
        yield rows_with_values(steps, lines, values_of(values))


def step_in(item: object) -> int | None:
    return as_step(_number_in(item) if isinstance(item, str) else item)


def why_not_json(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)


def _encodable(key: str) -> str:
    """JSON can spell half a character."""
    return key if key.isascii() else key.encode(errors="backslashreplace").decode()


def _number_in(text: str) -> float | None:
    """Tools that write strict JSON put NaN and infinity in quotes."""
    return float(text) if _NUMBER.fullmatch(text) else None


def _flatten(tag: str, item: Any, depth: int) -> Iterator[tuple[str, Value]]:
    if isinstance(item, float):
        yield tag, item
    elif isinstance(item, int):
        yield tag, whole_number(int(item))
    elif isinstance(item, str):
        if item:
            yield tag, item if (number := _number_in(item)) is None else number
    elif item and (depth == _MAX_DEPTH or len(item) > MAX_ITEMS):
        yield tag, json.dumps(item)
    elif item:
        for key, inner in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _flatten(f"{tag}/{_encodable(str(key))}", inner, depth + 1)
