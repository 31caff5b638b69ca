"""What a table's steps show before any restart is judged. Each function passes the rows on."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from tfrepair._engine.importers.notes import Notes
from tfrepair._engine.importers.rows import LogRows

_FABRIC_FLUSH = 100  # the default of its CSVLogger's `flush_logs_every_n_steps`
_COMPARED = 10  # rows whose mean stands for a curve's level


def share_of_repeats(steps: Sequence[object]) -> float:
    """How many rows repeat the step above them. A few are resumes, and count as none."""
    repeats = sum(above == step for above, step in pairwise(steps))
    # Calling `fit` for one epoch in a loop gives nothing but zeros, though not by the thousand.
    few = 3 if len(set(steps)) > 1 else 1000
    return repeats / len(steps) if repeats > few else 0


def with_missing_epochs_noted(batches: Iterator[LogRows], notes: Notes) -> Iterator[LogRows]:
    """Notes each gap in a log that otherwise has every epoch."""
    gaps: list[tuple[int, int, int]] = []  # the epochs around each, and the line after it
    last = np.empty(0, np.int64)
    in_turn = skips = 0
    for rows in batches:
        steps = np.concatenate((last, rows.steps))
        before, after, lines = steps[:-1], steps[1:], rows.lines[1 - len(last) :]
        skipping = np.flatnonzero(after - 1 > before)
        in_turn += int(np.count_nonzero(after - 1 == before))
        skips += len(skipping)
        if len(gaps) < 1000:
            gaps += zip(*(each[skipping].tolist() for each in (before, after, lines)), strict=True)
        last = steps[-1:]
        yield rows
    if in_turn < 3 * skips:  # it logs every few epochs, or only the best so far
        return
    for low, high, line in gaps:
        what = (
            f"epoch {low + 1:,} is"
            if high - low == 2
            else f"epochs {low + 1:,} to {high - 1:,} are"
        )
        message = (
            f"{what} missing: rows were deleted, or a job saved its checkpoint "
            "and was killed before it logged; no other value is affected"
        )
        notes.add("missing-epoch", message, line, count=high - low - 1)


def with_fabric_steps_counted_on(batches: Iterator[LogRows], notes: Notes) -> Iterator[LogRows]:
    """Given no step, Lightning Fabric logs the row's place in a buffer that each flush empties."""
    opening: list[LogRows] = []
    for rows in batches:
        opening.append(rows)
        if sum(len(each.steps) for each in opening) >= _FABRIC_FLUSH + _COMPARED:
            break
    if not _counts_buffered_rows(opening):
        yield from chain(opening, batches)
        return
    message = (
        f"the step starts again every {_FABRIC_FLUSH} rows, as Fabric's does when `log` is given "
        "none, so it is counted on; --step-column step takes it as it is"
    )
    line = int(np.concatenate([rows.lines for rows in opening])[_FABRIC_FLUSH])
    notes.add("counter-reset", message, line, severity="info")
    last = offset = 0
    for rows in chain(opening, batches):
        if len(rows.steps):
            before = np.concatenate(([last], rows.steps[:-1]))
            offsets = offset + np.cumsum(np.where(rows.steps < before, before + 1, 0))
            last, offset = rows.steps[-1], offsets[-1]
            yield rows._replace(steps=rows.steps + offsets)


def _counts_buffered_rows(opening: Sequence[LogRows]) -> bool:
    steps = np.concatenate([np.empty(0, np.int64), *(rows.steps for rows in opening)])
    steps = steps[: _FABRIC_FLUSH + _COMPARED]
    if len(steps) <= _FABRIC_FLUSH or (steps != np.arange(len(steps)) % _FABRIC_FLUSH).any():
        return False
    # A job of just that many steps that ran again has the same steps, but its values start over.
    curves: dict[int, list[list[float]]] = {}
    first = 0
    for rows in opening:
        values = rows.values.take(np.flatnonzero(rows.values.row + first < len(steps)))
        for row, tag, number in zip(*(column.tolist() for column in values[:3]), strict=True):
            if (row := row + first) < _COMPARED or row >= _FABRIC_FLUSH - _COMPARED:
                part = 0 if row < _COMPARED else 1 if row < _FABRIC_FLUSH else 2
                curves.setdefault(tag, [[], [], []])[part].append(number)
        first += len(rows.steps)
    levels = [[sum(part) / len(part) for part in parts] for parts in curves.values() if all(parts)]
    moving = [level for level in levels if level[0] != level[1]]
    back = sum(3 * abs(after - start) < abs(after - end) for start, end, after in moving)
    return 2 * back <= len(moving)
