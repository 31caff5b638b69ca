"""Finds the rows at which a job was launched again. What that means is for the history to judge."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from tfrepair._engine.importers.encode import Encoder
from tfrepair._engine.importers.rows import LogRows
from tfrepair._format.batch import MAX_STEP, MIN_STEP

_EVALUATION = re.compile(r"(?:^|[\W_])(?:val|valid|validation|eval|test)(?:$|[\W_\d])", re.I)
_MAX_HELD = 1000


def write_by_epoch(batches: Iterable[LogRows], encoder: Encoder) -> None:
    """For a log with one row a step: any step that does not rise begins an attempt."""
    last = MIN_STEP
    for rows in batches:
        if not len(rows.steps):
            continue
        before = np.concatenate(([last], rows.steps[:-1]))
        begins = np.flatnonzero(rows.steps <= before).tolist()
        for index, (start, end) in enumerate(pairwise([0, *begins, len(rows.steps)])):
            if index:
                encoder.begin_attempt()
            encoder.write(rows.part(start, end))
        last = rows.steps[-1]


def write_sparse(batches: Iterable[LogRows], encoder: Encoder, epoch_tag: str) -> None:
    """For a log whose rows share steps: an attempt begins where a training metric goes back."""
    writer = _SparseWriter(encoder, epoch_tag)
    for rows in batches:
        if len(rows.steps):
            writer.add(rows)
    writer.release_held()


def aside_tag(epoch_tag: str) -> str:
    """Where the epoch of a row at an earlier step goes, since it would hide the epoch's curve."""
    return f"{epoch_tag}_at_earlier_step"


class _SparseWriter:
    def __init__(self, encoder: Encoder, epoch_tag: str) -> None:
        self._encoder, self._tags, self._epoch_tag = encoder, encoder.tags, epoch_tag
        self._low, self._high = MAX_STEP, MIN_STEP  # of this attempt's steps
        self._last: dict[int, int] = {}  # each tag's latest step in this attempt
        self._trains: dict[int, bool] = {}
        self._has_trained = False
        # Rows at an earlier step: a test of an old checkpoint, or the first of a new attempt.
        self._held: list[LogRows] = []

    def add(self, rows: LogRows) -> None:
        steps = rows.steps
        descents = np.flatnonzero(steps[1:] < steps[:-1]) + 1
        for start, end in pairwise([0, *descents.tolist(), len(steps)]):
            while start < end and steps[start] < self._high:
                self._add_earlier(rows.part(start, start + 1))
                start += 1
            if start < end:
                self.release_held()
                self._write(rows.part(start, end))

    def release_held(self) -> None:
        epoch = self._tags.get(self._epoch_tag, -1)
        for row in self._held:
            if (is_epoch := row.points.tag == epoch).any():
                tags = np.where(is_epoch, self._tags[aside_tag(self._epoch_tag)], row.points.tag)
                row = row._replace(points=row.points._replace(tag=tags))
            self._write(row)
        self._held = []

    def _add_earlier(self, row: LogRows) -> None:
        step = int(row.steps[0])
        going_back = (tag for tag in self._metrics(row) if step < self._last.get(tag, step))
        if not any(self._trains[tag] or not self._has_trained for tag in going_back):
            if len(self._held) == _MAX_HELD:
                self.release_held()
            self._held.append(row)
            return
        opening = [row]
        while self._held and self._leads_up_to(self._held[-1], int(opening[-1].steps[0])):
            opening.append(self._held.pop())
        self.release_held()
        self._encoder.begin_attempt()
        self._low, self._high, self._last, self._has_trained = MAX_STEP, MIN_STEP, {}, False
        for first in reversed(opening):
            self._write(first)

    def _leads_up_to(self, row: LogRows, step: int) -> bool:
        """A test that a new Trainer logs at step 0 ends the old attempt, and opens no new one."""
        is_known = any(tag in self._last for tag in self._metrics(row))
        return bool(row.steps[0] <= step and (is_known or row.steps[0] > self._low))

    def _metrics(self, row: LogRows) -> list[int]:
        epochs = self._tags.get(self._epoch_tag), self._tags.get(aside_tag(self._epoch_tag))
        return [tag for tag in row.points.tag.tolist() if tag not in epochs]

    def _write(self, rows: LogRows) -> None:
        self._low = min(self._low, int(rows.steps[0]))
        self._high = max(self._high, int(rows.steps[-1]))
        tags, from_end = np.unique(rows.points.tag[::-1], return_index=True)
        lasts = rows.steps[rows.points.row[::-1][from_end]]
        for tag, step in zip(tags.tolist(), lasts.tolist(), strict=True):
            if tag not in self._trains:
                name = self._tags.names[tag]
                self._trains[tag] = not (
                    name.startswith(self._epoch_tag) or _EVALUATION.search(name)
                )
            self._last[tag] = step
            self._has_trained |= self._trains[tag]
        self._encoder.write(rows)
