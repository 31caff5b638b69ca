"""Reads `log_history` in a Hugging Face `trainer_state.json`, one entry at a time.

That gives each entry a line, and saves the entries of a file that is cut short.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from tfrepair._base.errors import TfrepairError
from tfrepair._base.progress import Advance
from tfrepair._engine.importers.cells import MAX_ITEMS, as_step
from tfrepair._engine.importers.notes import Notes
from tfrepair._engine.importers.rows import (
    LogRows,
    Tags,
    Value,
    points_of,
    rows_with_values,
    whole_number,
)
from tfrepair._engine.importers.text import TextFile

EPOCH_TAG = "train/epoch"
MAX_SIZE = 1 << 30
_MAX_DEPTH, _MAX_BROKEN, _BATCH = 16, 100, 4096
_HISTORY = re.compile(r'"log_history"\s*:\s*\[|\A\s*\[(?=\s*\{)')
_BETWEEN = re.compile(r"[\s,]*")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|nan|inf|infinity)", re.I | re.A)


def looks_like_json(text: TextFile) -> bool:
    return bool(re.match(r'\s*\{\s*["}]', text.head) or _HISTORY.search(text.head))


def read_history(
    file: TextFile, tags: Tags, notes: Notes, advance: Advance | None
) -> Iterator[LogRows]:
    if file.file.size > MAX_SIZE:
        raise TfrepairError(f"{notes.path}: it is over the limit of 1 GiB for a trainer state")
    text = "".join(file.chunks(advance))
    if not _HISTORY.search(text):
        raise TfrepairError(f"{notes.path}: it has no 'log_history' list, as a trainer state does")
    entries = _steps(_entries(text, file.newline, notes), notes)
    while batch := list(islice(entries, _BATCH)):
        values = [
            (row, tags[tag], value)
            for row, (_, _, entry) in enumerate(batch)
            for key, item in entry.items()
            for tag, value in _flatten(_tag_of(key), item, 0)
        ]
        lines, steps, _ = zip(*batch, strict=True)
        yield rows_with_values(steps, lines, points_of(values))


def _entries(text: str, newline: str, notes: Notes) -> Iterator[tuple[int, str, Any]]:
    """Each entry's line, text and value."""
    decoder = json.JSONDecoder()
    at = counted_to = broken = 0
    line = 1
    while opening := _HISTORY.search(text, at):
        at = opening.end()
        while not text.startswith("]", at := _skip(text, at)):
            line += text.count(newline, counted_to, at)
            counted_to = at
            try:
                entry, end = decoder.raw_decode(text, at)
                yield line, text[at:end], entry
            except (ValueError, RecursionError) as error:
                end = text.find("}", at) + 1
                if not end:
                    message = "the file ends inside 'log_history'; the entries before are imported"
                    notes.skip("torn-tail", message, line, text[at:])
                    return
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
                if (broken := broken + 1) > _MAX_BROKEN:
                    raise TfrepairError(f"{notes.path}: it is not valid JSON: {cause}") from None
                message = f"an entry is left out, since it is not valid JSON: {cause}"
                notes.skip("malformed-line", message, line, text[at:end])
            at = end


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def _steps(
    entries: Iterator[tuple[int, str, Any]], notes: Notes
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    for line, text, entry in entries:
        step = entry.pop("step", None) if isinstance(entry, dict) else None
        step = as_step(_number_in(step) if isinstance(step, str) else step)
        if step is None:
            message = "an entry is left out, since it has no whole number as its 'step'"
            notes.skip("malformed-line", message, line, text)
        else:
            yield line, step, entry


def _tag_of(key: str) -> str:
    """As the Trainer's own TensorBoard callback names it."""
    key = key.encode(errors="backslashreplace").decode()  # JSON can spell half a character
    prefix, _, rest = key.partition("_")
    return f"{prefix}/{rest}" if rest and prefix in ("eval", "test") else f"train/{key}"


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
            name = str(key).encode(errors="backslashreplace").decode()
            yield from _flatten(f"{tag}/{name}", inner, depth + 1)
