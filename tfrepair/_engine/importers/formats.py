"""Recognises a training log by its content."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import Options
from tfrepair._base.progress import Advance
from tfrepair._base.words import quoted, some_of
from tfrepair._engine.importers import json_lines, trainer_state
from tfrepair._engine.importers.dialect import find_dialect, first_steps
from tfrepair._engine.importers.json_lines import JsonLines
from tfrepair._engine.importers.kaldi import Experiment
from tfrepair._engine.importers.notes import Notes
from tfrepair._engine.importers.rows import LogRows, Tags
from tfrepair._engine.importers.steps import (
    share_of_repeats,
    with_fabric_steps_counted_on,
    with_missing_epochs_noted,
)
from tfrepair._engine.importers.table import CsvTable
from tfrepair._engine.importers.text import TextFile

_CSV_AXES = {None: ("step", "epoch"), "keras": ("epoch",), "lightning": ("step",)}
_ONCE_EACH = ("epoch", "training_iteration")  # axes whose steps Keras and Ray log in one row
# Resumes repeat few steps. More than the first share means a row for each split, such as train
# and val; more than the second, a row for each batch.
_ROW_PER_SPLIT, _ROW_PER_BATCH = 1 / 3, 2 / 3


class Source(NamedTuple):
    """A log that has been recognised, and not yet read."""

    rows: Callable[[Advance | None], Iterator[LogRows]]
    size: int
    is_row_per_step: bool = False  # so a step that comes twice was done twice
    epoch_tag: str = "epoch"
    text: TextFile | None = None
    table: CsvTable | JsonLines | None = None  # if its rows are lines that `repair` can write
    experiment: Experiment | None = None


def kaldi_source(
    folder: str | None, format: str | None, options: Options, tags: Tags, notes: Notes
) -> Source:
    if folder is None or format not in (None, "kaldi"):
        raise TfrepairError(
            f"{notes.path}: it is no local Kaldi experiment, whose log/ holds progress.N.log and "
            "the like; give a CSV or JSON file itself, and event logs to `tfrepair repair`"
        )
    if options.step_column:
        raise TfrepairError(f"{notes.path}: Kaldi's step is its iteration; omit --step-column")
    experiment = Experiment(folder, options.encoding, tags, notes)
    size = sum(log.size for log in experiment.files)
    return Source(experiment.rows, size, experiment=experiment)


def text_source(
    text: TextFile, format: str | None, options: Options, tags: Tags, notes: Notes
) -> Source:
    column = (options.step_column or "").strip()
    if format is None and trainer_state.has_history(text):
        format = "huggingface"
    if format == "jsonl" or (format is None and json_lines.first_objects(text)):
        return _json_lines(text, column, tags, notes)
    if format == "huggingface" or (format is None and trainer_state.is_json_object(text)):
        return _json_list(text, column, tags, notes)
    if format == "kaldi":
        raise TfrepairError(f"{notes.path}: it is a file; give the Kaldi experiment's folder")
    return _csv(text, format, column, tags, notes)


def _json_list(text: TextFile, column: str, tags: Tags, notes: Notes) -> Source:
    is_trainers = trainer_state.is_trainers(text)
    names = (column,) if column else ("step",) if is_trainers else json_lines.AXES
    axis = next((name for name in names if f'"{name}"' in text.head), None)
    if axis is None and (column or (not is_trainers and trainer_state.has_history(text))):
        raise TfrepairError(
            f"{notes.path}: no entry has a key {_either(names[:4])}; "
            "name the key of the step with --step-column"
        )
    rows = partial(trainer_state.read_history, text, axis or "step", tags, notes)
    epoch_tag = trainer_state.EPOCH_TAG if is_trainers else "epoch"
    return Source(rows, text.file.size, epoch_tag=epoch_tag, text=text)


def _json_lines(text: TextFile, column: str, tags: Tags, notes: Notes) -> Source:
    objects = json_lines.first_objects(text)
    names = (column,) if column else json_lines.AXES
    if not objects:
        raise TfrepairError(f"{notes.path}: most of its first lines are no JSON objects")
    if (axis := json_lines.axis_of(objects, names)) is None:
        keys = some_of(dict.fromkeys(key for each in objects for key in each), 12)
        lacks = f"no line has a whole number as its {_either(names[:4])}"
        if len(objects) == 1:
            lacks = f"it has no 'log_history' list, as a trainer state does, and {lacks}"
        raise TfrepairError(
            f"{notes.path}: {lacks}; name the key of the step with --step-column. It has {keys}"
        )
    table = JsonLines(text, axis, tags, notes)
    repeats = share_of_repeats([repr(each[axis]) for each in objects if axis in each])
    if axis.lower() in _ONCE_EACH and repeats <= _ROW_PER_SPLIT:
        return _row_per_step(table, notes)
    return Source(table.rows, text.file.size, text=text, table=table)


def _csv(text: TextFile, format: str | None, column: str, tags: Tags, notes: Notes) -> Source:
    axes = (column,) if column else _CSV_AXES[format]
    dialect = find_dialect(text, [axis.lower() for axis in axes])
    if dialect is None:
        raise TfrepairError(f"{notes.path}: {_why_unknown(text, axes, bool(format or column))}")
    table = CsvTable(text, dialect, tags, notes)
    if format == "keras":
        return _row_per_step(table, notes)
    if format is None and dialect.axis in _ONCE_EACH:
        steps = first_steps(text, dialect)
        repeats = share_of_repeats(steps)
        if repeats > _ROW_PER_BATCH and len(steps) >= 20 and not column:
            raise TfrepairError(
                f"{notes.path}: most rows repeat the epoch above them, while Keras logs each "
                "once; name the column that counts them with --step-column"
            )
        if repeats <= _ROW_PER_SPLIT:
            return _row_per_step(table, notes)

    def rows(advance: Advance | None) -> Iterator[LogRows]:
        found = table.rows(advance)
        return found if column else with_fabric_steps_counted_on(found, notes)

    return Source(rows, text.file.size, text=text, table=table)


def _row_per_step(table: CsvTable | JsonLines, notes: Notes) -> Source:
    def rows(advance: Advance | None) -> Iterator[LogRows]:
        found = table.rows(advance)
        return with_missing_epochs_noted(found, notes) if table.axis.lower() == "epoch" else found

    return Source(rows, table.text.file.size, True, text=table.text, table=table)


def _why_unknown(text: TextFile, axes: tuple[str, ...], is_named: bool) -> str:
    if not text.head.strip():
        return "it is empty"
    lacks = f"no line is a header with a column {_either(axes)} and a metric"
    if is_named:
        return lacks
    return (
        f"not an event file, since its name lacks 'tfevents', nor a training log: {lacks}; "
        "if another column holds the step, name it with --step-column"
    )


def _either(names: Iterable[str]) -> str:
    return " or ".join(map(quoted, names))
