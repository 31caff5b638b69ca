"""Recognises a training log by its content, and opens it as a run of events."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import Options
from tfrepair._base.progress import Progress, advancing
from tfrepair._base.words import quoted
from tfrepair._engine.importers import trainer_state
from tfrepair._engine.importers.attempts import write_by_epoch, write_sparse
from tfrepair._engine.importers.dialect import find_dialect, has_rows_per_batch
from tfrepair._engine.importers.encode import Encoder
from tfrepair._engine.importers.kaldi import Experiment
from tfrepair._engine.importers.kaldi_names import kaldi_log_folder
from tfrepair._engine.importers.notes import Notes
from tfrepair._engine.importers.rows import Ints, Tags
from tfrepair._engine.importers.source_map import EncodedStore, Locate, Mark, Origin
from tfrepair._engine.importers.table import CsvTable
from tfrepair._engine.importers.text import TextFile
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.base import StoredFile
from tfrepair._storage.local import LocalStore
from tfrepair._storage.runs import Run
from tfrepair._storage.stores import store_for
from tfrepair._storage.urls import shown

_AXES = {None: ("step", "epoch"), "keras": ("epoch",), "lightning": ("step",)}
_NOT_TEXT = {
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"PK\x03\x04": "a zip archive or a workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV",
    b"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
}


class Source(NamedTuple):
    """A log that has been recognised, and not yet read."""

    format: str
    write: Callable[[Encoder, Progress | None], None]
    text: TextFile | None = None
    table: CsvTable | None = None
    experiment: Experiment | None = None


class Imported(NamedTuple):
    run: Run
    source: Source
    lines_file: str

    def lines(self) -> Ints:
        """The line at which each row begins."""
        return np.fromfile(self.lines_file, np.int64)


@contextmanager
def open_imported(
    path: str,
    options: Options,
    *,
    format: str | None = None,
    exact: bool = True,
    tables_only: bool = False,
    progress: Progress | None = None,
) -> Iterator[Imported]:
    """Encode the log at `path` in a temporary folder. `exact` is as for `Encoder`."""
    store, location = store_for(path)
    path, tags = shown(path), Tags()
    if store.is_folder(location):
        logs = kaldi_log_folder(location)
        notes = Notes(path, "." if logs == location else "log")
        source = _experiment(logs, format, tags, notes)
    else:
        entry = store.entry(location)
        if entry.problem:
            raise TfrepairError(f"{path}: it is {entry.problem}, not a file or a folder")
        notes = Notes(path, entry.name)
        file = StoredFile.of(store, location, entry.name, entry, path)
        source = _text_log(TextFile(file), format, tags, notes)
    if tables_only and not source.table:
        raise TfrepairError(
            f"{path}: only event files and CSV logs can be repaired as they are; "
            "`tfrepair import` writes this log's true history as event files"
        )

    with TemporaryDirectory(prefix="tfrepair-") as folder:
        events_file, lines_file = os.path.join(folder, "events"), os.path.join(folder, "lines")
        try:
            with open(events_file, "wb") as events, open(lines_file, "wb") as lines:
                encoder = Encoder(events, lines, tags, exact)
                source.write(encoder, progress)
        except OSError as error:
            cause = explain(error, os.path.dirname(folder))
            raise TfrepairError(f"{path}: it could not be encoded in {cause}; set TMPDIR") from None
        for tag, line in encoder.too_large.items():
            message = f"a value of {quoted(tag)} is too large for float32, and becomes infinite"
            notes.add("non-finite-value", message, line or None, tag=tag)

        locate: Locate = partial(_line_of, notes.file, lines_file)
        if source.experiment:
            locate = partial(_kaldi_line_of, source.experiment)
        files = len(source.experiment.files) if source.experiment else 1
        origin = Origin(files, encoder.rows, notes.lost_bytes, locate, source.text)
        listed = LocalStore().entry(events_file)
        encoded = StoredFile.of(LocalStore(), events_file, notes.file, listed, path)
        events_store = EncodedStore(encoded, origin)
        file = encoded._replace(store=events_store, location=location)
        findings = tuple(notes.findings())
        run = Run(
            path,
            ".",
            (file,),
            findings=findings,
            one_writer=source.format == "keras",
            source_map=events_store.map_to_source,
        )
        yield Imported(run, source, lines_file)


def _line_of(file: str, lines_file: str, mark: Mark) -> tuple[str, int]:
    return file, int(np.fromfile(lines_file, np.int64, 1, offset=8 * mark.row)[0])


def _kaldi_line_of(experiment: Experiment, mark: Mark) -> tuple[str, int] | None:
    return experiment.non_finite.get((mark.step, mark.tag))


def _experiment(folder: str | None, format: str | None, tags: Tags, notes: Notes) -> Source:
    if folder is None or format not in (None, "kaldi"):
        raise TfrepairError(
            f"{notes.path}: it is no local Kaldi experiment, whose log/ holds progress.N.log and "
            "the like; give a CSV or JSON file itself, and event logs to `tfrepair repair`"
        )
    experiment = Experiment(folder, tags, notes)

    def write(encoder: Encoder, progress: Progress | None) -> None:
        advance = advancing(progress, sum(log.size for log in experiment.files))
        write_by_epoch(experiment.rows(advance), encoder)

    return Source("kaldi", write, experiment=experiment)


def _text_log(text: TextFile, format: str | None, tags: Tags, notes: Notes) -> Source:
    if format == "huggingface" or (format is None and trainer_state.looks_like_json(text)):

        def write_history(encoder: Encoder, progress: Progress | None) -> None:
            advance = advancing(progress, text.file.size)
            rows = trainer_state.read_history(text, tags, notes, advance)
            write_sparse(rows, encoder, trainer_state.EPOCH_TAG)

        return Source("huggingface", write_history, text)

    dialect = find_dialect(text, _AXES[format]) if format in _AXES else None
    if dialect is None:
        raise TfrepairError(f"{notes.path}: {_why_unknown(text, format)}")
    if format is None and dialect.axis == "epoch" and has_rows_per_batch(text, dialect):
        raise TfrepairError(
            f"{notes.path}: most rows repeat the epoch above them, while Keras logs each once; "
            "name the column that counts them 'step', or use `tfrepair import --from keras`"
        )
    table = CsvTable(text, dialect, tags, notes)

    def write_table(encoder: Encoder, progress: Progress | None) -> None:
        rows = table.rows(advancing(progress, text.file.size))
        if dialect.axis == "epoch":
            write_by_epoch(rows, encoder)
        else:
            write_sparse(rows, encoder, "epoch")

    return Source("keras" if dialect.axis == "epoch" else "lightning", write_table, text, table)


def _why_unknown(text: TextFile, format: str | None) -> str:
    if format == "kaldi":
        return "it is a file; give the Kaldi experiment's folder"
    if is_event_file(text.file.name):
        return "it is an event file already; use `tfrepair repair` to clean it"
    if not text.head.strip():
        return "it is empty"
    for start, what in _NOT_TEXT.items():
        if text.raw_head.startswith(start):
            return f"it is {what}"
    axes = " or ".join(map(quoted, _AXES[format]))
    lacks = f"no line is a header with a column {axes} and a metric"
    if format:
        return lacks
    return f"not an event file, since its name lacks 'tfevents', nor a training log: {lacks}"
