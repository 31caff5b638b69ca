"""`export` to the formats that logs are imported from."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import Options, PathLike, one_path
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report
from tfrepair._base.words import some_of
from tfrepair._commands.export import kaldi_report, keras_csv
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import Outcome
from tfrepair._engine.pipeline import process
from tfrepair._engine.publishing import open_publication
from tfrepair._storage.base import relative
from tfrepair._storage.output.base import Unit
from tfrepair._storage.runs import Run


def export_back(
    to: str,
    path: PathLike,
    out: PathLike,
    *,
    options: Options,
    tags: tuple[str, ...],
    key: str | None,
    output_name: str | None,
    overwrite: bool,
    progress: Progress | None,
) -> Report:
    """`to` is `keras-csv`, which takes `tags`, or `kaldi-report`, which takes the two after it."""
    if to == "kaldi-report" and tags:
        raise TfrepairError("a Kaldi report has no tags to choose; use --key and --output-name")
    with (
        open_runs(one_path(path), options, progress) as runs,
        open_publication(out, runs, options, overwrite=overwrite, gets_event_files=False) as output,
    ):
        with output.sink.unit() as unit:
            if to == "kaldi-report":
                chosen = key or "accuracy", output_name or "output"
                outcomes = _write_kaldi_reports(runs, options, progress, unit, *chosen)
            else:
                outcomes = _write_keras_tables(runs, options, progress, unit, tags)
        if to == "kaldi-report":
            return output.publish(outcomes, own=unit.names)
        return output.publish(outcomes, shared=unit.names)  # a table can hold two runs


def _write_keras_tables(
    runs: Sequence[Run],
    options: Options,
    progress: Progress | None,
    unit: Unit,
    tags: tuple[str, ...],
) -> Sequence[Outcome[Any]]:
    outcomes = process(runs, options, partial(keras_csv.read_columns, tags), progress)
    with_scalars = [run for outcome in outcomes for run in outcome.value or ()]
    if not with_scalars and not any(outcome.failed for outcome in outcomes):
        what = f"no scalar matches {some_of(tags)}" if tags else "it holds no scalars"
        raise TfrepairError(f"{runs[0].path}: {what}")
    file_of: dict[str, str] = {}
    for name, columns, held in keras_csv.tables_of(with_scalars):
        file_of |= dict.fromkeys(held, name)
        with unit.open(name) as file:
            keras_csv.write_table(file, columns)
    for outcome in outcomes:
        files = tuple(file_of[run.name] for run in outcome.value or ())
        outcome.report = replace(outcome.report, outputs=files)
    return outcomes


def _write_kaldi_reports(
    runs: Sequence[Run],
    options: Options,
    progress: Progress | None,
    unit: Unit,
    key: str,
    output_name: str,
) -> Sequence[Outcome[Any]]:
    outcomes = process(runs, options, partial(kaldi_report.read_curves, key, output_name), progress)
    known: set[str] = set()
    for outcome in outcomes:
        tags, curves = outcome.value or ([], {})
        known.update(tags)
        name = relative(outcome.report.name, kaldi_report.FILE)
        if text := kaldi_report.report_text(key, output_name, curves):
            unit.write(name, text.encode())
        outcome.report = replace(outcome.report, outputs=(name,) if text else ())
    if not unit.names and not any(outcome.failed for outcome in outcomes):
        raise TfrepairError(
            f"{runs[0].path}: {kaldi_report.why_no_report(key, output_name, known)}"
        )
    return outcomes
