"""Opens a training log of another format as a run of events."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import Options, matches_any
from tfrepair._base.progress import Progress, advancing
from tfrepair._base.words import quoted
from tfrepair._engine.importers.attempts import write_row_per_step, write_sparse
from tfrepair._engine.importers.beats import join_attempts, may_be_a_beat
from tfrepair._engine.importers.encoder import Encoder
from tfrepair._engine.importers.formats import Source, kaldi_source, text_source
from tfrepair._engine.importers.kaldi import Experiment
from tfrepair._engine.importers.kaldi_names import kaldi_log_folder
from tfrepair._engine.importers.notes import Notes
from tfrepair._engine.importers.rows import Ints, Tags
from tfrepair._engine.importers.source_map import EncodedStore, Locate, Mark, Origin
from tfrepair._engine.importers.text import TextFile
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.base import Store, StoredFile
from tfrepair._storage.local import LocalStore
from tfrepair._storage.runs import Run
from tfrepair._storage.stores import store_for
from tfrepair._storage.urls import shown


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
    source, notes = _recognise(store, location, path, format, options, tags)
    _refuse_verdicts(path, notes.file, options)
    if tables_only and not source.table:
        raise TfrepairError(
            f"{path}: only event files, CSV and JSON Lines can be repaired as they are; "
            "`tfrepair import` writes this log's true history as event files"
        )

    with TemporaryDirectory(prefix="tfrepair-") as folder:
        events_file, lines_file = os.path.join(folder, "events"), os.path.join(folder, "lines")
        try:
            with open(events_file, "wb") as events, open(lines_file, "wb") as lines:
                encoder = Encoder(events, lines, tags, exact)
                _encode(source, encoder, progress)
            if may_be_a_beat(encoder.attempts, source.is_row_per_step):
                join_attempts(events_file, encoder.attempts)
        except OSError as error:
            cause = explain(error, os.path.dirname(folder))
            raise TfrepairError(f"{path}: it could not be encoded in {cause}; set TMPDIR") from None
        for tag, line in encoder.too_large.items():
            message = f"a value of {quoted(tag)} is too large for float32, and becomes infinite"
            notes.add("non-finite-value", message, line or None, tag=tag)
        if source.text:
            _note_encoding(source.text, bool(options.encoding), notes)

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
            one_writer=source.is_row_per_step,
            source_map=events_store.map_to_source,
        )
        yield Imported(run, source, lines_file)


def _recognise(
    store: Store, location: str, path: str, format: str | None, options: Options, tags: Tags
) -> tuple[Source, Notes]:
    if store.is_folder(location):
        logs = kaldi_log_folder(location)
        notes = Notes(path, "." if logs == location else "log")
        source = kaldi_source(logs, format, options, tags, notes)
    else:
        entry = store.entry(location)
        if entry.problem:
            raise TfrepairError(f"{path}: it is {entry.problem}, not a file or a folder")
        notes = Notes(path, entry.name)
        file = StoredFile.of(store, location, entry.name, entry, path)
        try:
            source = text_source(TextFile(file, options.encoding), format, options, tags, notes)
        except TfrepairError:
            if not is_event_file(entry.name):
                raise
            raise TfrepairError(
                f"{path}: it is an event file already; use `tfrepair repair` to clean it"
            ) from None
    return source, notes


def _refuse_verdicts(path: str, file: str, options: Options) -> None:
    for glob, treatment in options.treat:
        if treatment.verdict != "side" and matches_any(file, [glob.removeprefix("./")]):
            raise TfrepairError(
                f"{path}: all its launches share one file, so --treat cannot name one of them; "
                "only the verdict side, which cuts nothing, works here"
            )


def _encode(source: Source, encoder: Encoder, progress: Progress | None) -> None:
    rows = source.rows(advancing(progress, source.size))
    if source.is_row_per_step:
        write_row_per_step(rows, encoder)
    else:
        write_sparse(rows, encoder, source.epoch_tag)


def _line_of(file: str, lines_file: str, mark: Mark) -> tuple[str, int]:
    return file, int(np.fromfile(lines_file, np.int64, 1, offset=8 * mark.row)[0])


def _kaldi_line_of(experiment: Experiment, mark: Mark) -> tuple[str, int] | None:
    return experiment.non_finite.get((mark.step, mark.tag))


def _note_encoding(text: TextFile, is_named: bool, notes: Notes) -> None:
    codec, line = text.encoding.codec, text.first_undecoded_line
    advice = "name its encoding with --encoding, such as cp1251 or utf-8"
    if line:
        message = f"it was read as {codec}, which some bytes from here on are not; {advice}"
        notes.add("assumed-encoding", message, line)
    elif not is_named and not codec.startswith("utf"):
        message = f"it was read as {codec}, not as Unicode; if names look wrong, {advice}"
        notes.add("assumed-encoding", message)
