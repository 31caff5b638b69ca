"""Finds the rows at which a job was launched again. What that means is for the history to judge."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from tfrepair._engine.importers.encoder import Encoder
from tfrepair._engine.importers.rows import LogRows, Tags
from tfrepair._format.batch import MAX_STEP, MIN_STEP

_EVALUATION = re.compile(r"(?:^|[\W_])(?:val|valid|validation|eval|test)(?:$|[\W_\d])", re.I)
_SPLIT_COLUMNS = ("mode", "phase", "split", "stage", "subset")  # they say train or val
_MAX_HELD = 1000


def write_row_per_step(batches: Iterable[LogRows], encoder: Encoder) -> None:
    """For a log with one row a step: any step that does not rise begins an attempt."""
    last: LogRows | None = None
    for rows in batches:
        if not len(rows.steps):
            continue
        before = np.concatenate((last.steps if last else [MIN_STEP], rows.steps[:-1]))
        begins = [
            row
            for row in np.flatnonzero(rows.steps <= before).tolist()
            if rows.steps[row] < before[row]
            or _repeats(
                rows.part(row, row + 1), rows.part(row - 1, row) if row else last, encoder.tags
            )
        ]
        for index, (start, end) in enumerate(pairwise([0, *begins, len(rows.steps)])):
            if index:
                encoder.begin_attempt()
            encoder.write(rows.part(start, end))
        last = rows.part(len(rows.steps) - 1, len(rows.steps))


def _repeats(row: LogRows, above: LogRows | None, tags: Tags) -> bool:
    """Whether a row does its step again. An evaluation's has other metrics, or names its split."""
    if above is None:
        return False
    new, old = (
        dict(zip(each.values.tag.tolist(), each.values.other, strict=True)) for each in (row, above)
    )
    splits = (tag for tag in new if tags.names[tag].lower() in _SPLIT_COLUMNS)
    is_same_split = all(new[tag] == old.get(tag) for tag in splits)
    return is_same_split and (new.keys() <= old.keys() or new.keys() >= old.keys())


def write_sparse(batches: Iterable[LogRows], encoder: Encoder, epoch_tag: str) -> None:
    """For a log whose rows share steps: an attempt begins where a training metric goes back."""
    writer = _SparseWriter(encoder, epoch_tag)
    for rows in batches:
        if len(rows.steps):
            writer.add(rows)
    writer.end_attempt()


def at_earlier_step(tag: str) -> str:
    """Where a value goes that an evaluation logs at an earlier step, and would hide its curve."""
    return f"{tag}_at_earlier_step"


class _SparseWriter:
    def __init__(self, encoder: Encoder, epoch_tag: str) -> None:
        self._encoder, self._tags, self._epoch_tag = encoder, encoder.tags, epoch_tag
        self._low, self._high = MAX_STEP, MIN_STEP  # of this attempt's steps
        self._origin = MAX_STEP  # the first step at which any attempt trained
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
                self._release_held()
                self._write(rows.part(start, end))

    def end_attempt(self) -> None:
        """Last rows at step 0 are those of a new Trainer, which tests or validates a checkpoint."""
        if self._held and self._origin > 0 and not any(row.steps[0] for row in self._held):
            self._encoder.begin_attempt()
        self._release_held()

    def _release_held(self) -> None:
        for row in self._held:
            hiding = {self._tags.get(self._epoch_tag), *self._training_that_goes_back(row)}
            tags = [
                self._tags[at_earlier_step(self._tags.names[tag])] if tag in hiding else tag
                for tag in row.values.tag.tolist()
            ]
            self._write(row._replace(values=row.values._replace(tag=np.array(tags, np.int64))))
        self._held = []

    def _add_earlier(self, row: LogRows) -> None:
        if not self._opens_an_attempt(row):
            if len(self._held) == _MAX_HELD:
                self._release_held()
            self._held.append(row)
            return
        opening = [row]
        while self._held and self._leads_up_to(self._held[-1], int(opening[-1].steps[0])):
            opening.append(self._held.pop())
        self.end_attempt()
        self._encoder.begin_attempt()
        self._low, self._high, self._last, self._has_trained = MAX_STEP, MIN_STEP, {}, False
        for first in reversed(opening):
            self._write(first)

    def _opens_an_attempt(self, row: LogRows) -> bool:
        if not self._has_trained:
            return bool(self._going_back(row))
        going_back, metrics = self._training_that_goes_back(row), set(self._metrics(row))
        if not going_back or len(self._going_back(row)) == len(metrics):
            return bool(going_back)
        # mmengine validates at the epoch's number, and logs `time` there as in training. Such a
        # row has curves of its own, and lacks others that were logged along with `time`.
        reached = self._last[going_back[0]]
        along = {tag for tag, last in self._last.items() if last == reached and self._trains[tag]}
        return along <= metrics

    def _going_back(self, row: LogRows) -> list[int]:
        step = int(row.steps[0])
        return [tag for tag in self._metrics(row) if step < self._last.get(tag, step)]

    def _training_that_goes_back(self, row: LogRows) -> list[int]:
        return [tag for tag in self._going_back(row) if self._trains[tag]]

    def _leads_up_to(self, row: LogRows, step: int) -> bool:
        """A test that a new Trainer logs at step 0 ends the old attempt, and opens no new one."""
        if row.steps[0] < self._origin < step:
            return False
        is_known = any(tag in self._last for tag in self._metrics(row))
        return bool(row.steps[0] <= step and (is_known or row.steps[0] > self._low))

    def _metrics(self, row: LogRows) -> list[int]:
        epochs = self._tags.get(self._epoch_tag), self._tags.get(at_earlier_step(self._epoch_tag))
        return [tag for tag in row.values.tag.tolist() if tag not in epochs]

    def _write(self, rows: LogRows) -> None:
        self._low = min(self._low, int(rows.steps[0]))
        self._high = max(self._high, int(rows.steps[-1]))
        tags, from_end = np.unique(rows.values.tag[::-1], return_index=True)
        lasts = rows.steps[rows.values.row[::-1][from_end]]
        for tag, step in zip(tags.tolist(), lasts.tolist(), strict=True):
            if tag not in self._trains:
                name = self._tags.names[tag]
                self._trains[tag] = not (
                    name.startswith(self._epoch_tag) or _EVALUATION.search(name)
                )
            self._last[tag] = step
            self._has_trained |= self._trains[tag]
        if rows.steps[0] < self._origin:
            training = [tag for tag in tags.tolist() if self._trains[tag]]
            trained = rows.steps[rows.values.row[np.isin(rows.values.tag, training)]]
            self._origin = int(trained.min(initial=self._origin))
        self._encoder.write(rows)
