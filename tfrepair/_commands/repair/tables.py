"""`repair` of CSV or JSON Lines: the file's own lines, but for the orphaned and the unreadable.

Rows that are set aside go to files beside OUT, such as `NAME.attempt-1.csv` or `NAME.strays.csv`.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._base.options import Options, PathLike
from tfrepair._base.progress import Progress
from tfrepair._base.report import Report
from tfrepair._base.words import quoted
from tfrepair._base.workers import Work
from tfrepair._commands.repair.table_files import write_files
from tfrepair._engine.importers.attempts import at_earlier_step
from tfrepair._engine.importers.json_lines import JsonLines
from tfrepair._engine.importers.rows import Ints
from tfrepair._engine.importers.sources import open_imported
from tfrepair._engine.importers.table import CsvTable, Header
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._engine.settings import with_settings
from tfrepair._history import RunPlan
from tfrepair._series.points import chunks_of
from tfrepair._storage import urls

_DROPPED = -1
_NO_HEADER = Header("", 0, ())
_SET_ASIDE = re.compile(r"(?<= aside in )'([\w-]+)'")
_EPOCHS = ("epoch", at_earlier_step("epoch"))


class _Placement(NamedTuple):
    runs: list[str]  # the run itself comes last
    of_row: NDArray[np.int32]  # an index into `runs`, or _DROPPED


def repair_csv(
    path: str,
    out: PathLike,
    *,
    options: Options,
    overwrite: bool,
    dry_run: bool,
    progress: Progress | None,
) -> Report:
    """Write the file `out`, in the dialect of the CSV or JSON Lines log at `path`."""
    out = os.fspath(out)
    with open_imported(path, options, tables_only=True, progress=progress) as imported:
        table, lines = imported.source.table, imported.lines()
        assert table
        runs = with_settings([imported.run], (), options)
        (outcome,) = process(runs, options, partial(_place_rows, len(lines)))
    report, placement = report_of([outcome]), outcome.value
    if placement is None:
        return report
    target = out or table.text.file.name
    stem, suffix = os.path.splitext(os.path.basename(urls.shown(urls.local_path(target))))
    names = [*(f"{stem}.{run}{suffix}" for run in placement.runs[:-1]), stem + suffix]
    if not dry_run:
        write_files(out, names, _contents(table, lines, placement), path, overwrite)
    return _naming_files(report, placement.runs, names)


def _place_rows(count: int, plan: RunPlan, work: Work) -> _Placement:
    """A row goes whole to where its metrics do; its `epoch` decides only if it has none.

    One with metrics in two places is set aside, since it would else hide a curve again.
    """

    def rows_in(records: Iterable[bytes], ignored: Sequence[str] = ()) -> Iterator[Ints]:
        for chunk in chunks_of(records):
            chosen = (chunk.rows["tag"] >= 0) & ~chunk.has_tag(ignored)
            yield chunk.rows["wall_time"][chosen].astype(np.int64) - 1

    files = np.full(count, _DROPPED, np.int32)
    by_precedence = list(enumerate(plan.outputs))[::-1]
    for index, output in by_precedence:
        for rows in rows_in(output.chunks()):
            files[rows] = index
    if plan.state.orphans:
        dropped = (span for cut in plan.state.orphans if not cut.aside for span in cut.spans)
        for rows in rows_in((span.read() for span in dropped), _EPOCHS):
            files[rows] = _DROPPED
        for index, output in by_precedence:
            for rows in rows_in(output.chunks(), () if output.role == "strays" else _EPOCHS):
                files[rows] = index
    return _Placement([output.name for output in plan.outputs], files)


def _contents(
    table: CsvTable | JsonLines, row_lines: Ints, placement: _Placement
) -> Iterator[tuple[int, bytes]]:
    """Bytes, with the index of the file that they go to.

    A line that begins no row, such as a comment, goes with the row above it.
    """
    text, last = table.text, len(placement.runs) - 1
    headers = table.headers if isinstance(table, CsvTable) else [(1, _NO_HEADER)]
    model = headers[0][1].text or text.first_lines(1)[0]
    carriage_returns = model[len(model.rstrip("\r")) :]
    header_lines = np.array([line for line, _ in headers], np.int64)
    left_out = np.sort(np.frombuffer(table.left_out, np.int64))
    by_row = np.concatenate(([placement.of_row[0] if len(row_lines) else last], placement.of_row))
    preamble: list[str] = []
    current: dict[int, tuple[object, ...]] = {}  # the header that each file's rows are under

    def encoded(file: int, header: int, lines: list[str]) -> tuple[int, bytes]:
        is_new = file not in current
        _, above = headers[header]
        if above is not _NO_HEADER and current.get(file) != above[1:]:
            lines = [*(preamble if is_new else ()), above.text, *lines]
        current[file] = above[1:]
        return file, text.encoding.bom * is_new + text.encode(text.newline.join([*lines, ""]))

    first = 1
    for lines, is_finished in text.lines():
        if lines and not is_finished and not lines[0].endswith("\r"):
            lines[0] += carriage_returns  # so that the next row does not run into it
        numbers = np.arange(first, first + len(lines))
        first += len(lines)
        file = by_row[row_lines.searchsorted(numbers, "right")]
        header = header_lines.searchsorted(numbers, "right") - 1
        file[header < 0] = last
        file[left_out.searchsorted(numbers) < left_out.searchsorted(numbers, "right")] = _DROPPED
        changes = np.flatnonzero(np.diff(file) | np.diff(header)) + 1
        for start, end in pairwise([0, *changes.tolist(), len(lines)] if lines else ()):
            if file[start] == _DROPPED:
                continue
            if header[start] < 0:
                preamble += lines[start:end]
            else:
                yield encoded(int(file[start]), int(header[start]), lines[start:end])
    for empty in set(range(last + 1)) - current.keys():
        yield encoded(empty, len(headers) - 1, [])


def _naming_files(report: Report, runs: Sequence[str], files: Sequence[str]) -> Report:
    """Where the report names a child run, it is to name that run's file."""
    file_of = dict(zip(runs, files, strict=True))

    def reworded(message: str) -> str:
        return _SET_ASIDE.sub(lambda run: quoted(file_of.get(run[1], run[1])), message)

    (run,) = report.runs
    cuts = tuple(replace(cut, moved_to=cut.moved_to and file_of[cut.moved_to]) for cut in run.cuts)
    findings = tuple(replace(found, message=reworded(found.message)) for found in report.findings)
    return Report((replace(run, cuts=cuts, outputs=tuple(files)),), findings)
