"""Writes scalars as Keras's `CSVLogger` does, with `train` and `validation` in one table."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from tfrepair._base.options import matches_any
from tfrepair._base.workers import Work
from tfrepair._history import RunPlan
from tfrepair._series.by_step import Series, scalar_tags, series_of
from tfrepair._series.numbers import Numbers
from tfrepair._series.tables.names import column_names
from tfrepair._series.tables.spelling import csv_cell, objects, spelled
from tfrepair._storage.base import relative
from tfrepair._storage.runs import SPLIT_OFF

FILE = "history.csv"
_PER_EPOCH, _TRAIN, _VALIDATION = "epoch_", "train", "validation"
_AS_PYTHON = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}
_CELLS_AT_ONCE = 1 << 18
_SAME_MOMENT = 0.05  # seconds; Keras logs an epoch's two runs one after the other


class History(NamedTuple):
    """One run of the repaired log, by column."""

    name: str
    job: str  # the folder that holds its `train` and `validation`
    role: str  # one of those two, or empty
    folder: str  # where its table goes if it is joined
    began: float
    columns: Series


def read_histories(globs: tuple[str, ...], plan: RunPlan, work: Work) -> list[History]:
    histories = []
    for output in plan.outputs:
        split = SPLIT_OFF.fullmatch(output.name)
        job, role = posixpath.split((split[1] or ".") if split else output.name)
        job, role = job or ".", role if role in (_TRAIN, _VALIDATION) else ""
        columns = _column_by_tag(scalar_tags(output), role)
        wanted = {
            tag
            for tag, column in columns.items()
            if not globs or matches_any(tag, globs) or matches_any(column, globs)
        }
        if series := series_of(output, wanted):
            began = min(float(points["wall_time"].min()) for points in series.values())
            folder = relative(job, split[2]) if split else job
            by_column = {columns[tag]: points for tag, points in series.items()}
            histories.append(History(output.name, job, role, folder, began, by_column))
    return histories


def _column_by_tag(tags: Sequence[str], role: str) -> dict[str, str]:
    """Keras's callback logs by batch and by iteration too, which are other axes than the epoch."""
    prefix = "val_" if role == _VALIDATION else ""
    per_epoch = [tag for tag in tags if tag.startswith(_PER_EPOCH)]
    is_keras = bool(role) or f"{_PER_EPOCH}loss" in tags
    if is_keras and per_epoch:
        return {tag: prefix + tag.removeprefix(_PER_EPOCH) for tag in per_epoch}
    return {tag: prefix + tag for tag in tags}


def tables_of(histories: Sequence[History]) -> Iterator[tuple[str, Series, list[str]]]:
    """Each table's file name and columns, and the runs that it holds."""
    names = {history.name for history in histories}
    trainings: dict[str, list[History]] = {}
    for history in sorted(histories, key=lambda history: history.began):
        if history.role == _TRAIN and history.folder not in names:
            trainings.setdefault(history.job, []).append(history)
    # An attempt that died before it validated shifts the numbers of `attempt-N`, so time decides.
    partners: dict[str, History] = {}
    for history in sorted(histories, key=lambda history: history.began):
        if history.role == _VALIDATION and (rivals := trainings.get(history.job)):
            earlier = [rival for rival in rivals if rival.began <= history.began + _SAME_MOMENT]
            partners[(earlier or rivals[:1])[-1].name] = history
    joined = {partner.name for partner in partners.values()}
    leading = {history.name for rivals in trainings.values() for history in rivals}
    for history in histories:
        if history.name in joined:
            continue
        columns, runs = dict(history.columns), [history.name]
        if partner := partners.get(history.name):
            free = column_names(list(partner.columns), columns, _VALIDATION)
            columns.update(zip(free, partner.columns.values(), strict=True))
            runs.append(partner.name)
        folder = history.folder if history.name in leading else history.name
        yield relative(folder, FILE), columns, runs


def write_table(file: BinaryIO, columns: Series) -> None:
    names = sorted(columns)
    header = ["epoch", *map(csv_cell, column_names(names, ["epoch"], "tag"))]
    file.write(",".join(header).encode() + b"\r\n")
    series = [columns[name] for name in names]
    steps = [np.ascontiguousarray(points["step"]) for points in series]
    every_epoch = np.unique(np.concatenate(steps))
    size = max(_CELLS_AT_ONCE // len(header), 1)
    for start in range(0, len(every_epoch), size):
        epochs = every_epoch[start : start + size]
        cells = np.full((len(epochs), len(header)), "NA", object)
        cells[:, 0] = objects(list(map(str, epochs.tolist())))
        for column, (points, own) in enumerate(zip(series, steps, strict=True), 1):
            here = points[own.searchsorted(epochs[0]) : own.searchsorted(epochs[-1], "right")]
            words = spelled(Numbers.of(here))
            rows = epochs.searchsorted(here["step"])
            cells[rows, column] = objects(list(map(_AS_PYTHON.get, words, words)))
        file.write("".join(",".join(row) + "\r\n" for row in cells.tolist()).encode())
