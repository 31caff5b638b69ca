"""Reads every run of one path or several, and names them."""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import PathLike, SharedOptions, all_paths, as_tuple, options, reads_logs
from tfrepair._base.progress import Progress
from tfrepair._base.report import Finding, Report
from tfrepair._base.words import some_of
from tfrepair._base.workers import Work
from tfrepair._commands.read.frames import Hparams
from tfrepair._commands.read.history import History
from tfrepair._commands.read.hparams import with_relatives
from tfrepair._commands.read.series import KINDS, Series, series_in
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import Outcome, report_of
from tfrepair._engine.pipeline import process
from tfrepair._history import RunPlan
from tfrepair._series.selection import Contents, Selection, kinds_from
from tfrepair._series.tables.table import Label
from tfrepair._storage.places import run_location

if TYPE_CHECKING:
    from typing_extensions import Unpack


@reads_logs
def read(
    path: PathLike | Iterable[PathLike],
    *more: PathLike,
    tag: str | Iterable[str] | None = None,
    kinds: str | Iterable[str] = "all",
    progress: Progress | None = None,
    **shared: "Unpack[SharedOptions]",
) -> History:
    """Read every surviving value under one path or several into memory.

    With several or a list, each run's name begins with its path. `tag` and `run` hold globs, and
    `kinds` is a comma list or `all`.

    Raises TfrepairError if there are no logs, or none could be read. A run that fails among others
    is absent, with a RuntimeWarning and a `run-failed` finding in the result's `report`.
    """
    chosen = options(**shared)
    path = all_paths([*all_paths(path), *more]) if more else path
    task = _ReadRun(Selection(kinds_from(kinds, KINDS), as_tuple(tag)))
    with open_runs(path, chosen, progress) as runs:
        outcomes = process(runs, chosen, task, progress, passes=2)
    is_list = not isinstance(path, str | os.PathLike)
    if failed := [outcome for outcome in outcomes if outcome.failed]:
        cause = failed[0].findings[0].message
        if len(failed) == len(outcomes):
            raise TfrepairError(cause)
        names = some_of([_name(each.report.path, each.report.name, is_list) for each in failed])
        message = f"left out {names}, which could not be read: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    history = _history_of(outcomes, is_list)
    _warn_of_unjoined(history.report)
    return history


def _warn_of_unjoined(report: Report) -> None:
    """No summary is printed here, and each launch would count as a seed of its own."""
    if found := [each for each in report.findings if each.id == "resumed-elsewhere"]:
        more = f" (the report has {len(found) - 1:,} more like this)" if found[1:] else ""
        advice = found[0].message.replace("--join", "join=True")
        logging.getLogger("tfrepair").warning("%s%s", advice, more)


class _Loaded(NamedTuple):
    """A run and those split off it, by name."""

    series: dict[str, dict[str, Series]]
    hparams: dict[str, Hparams]
    findings: list[Finding]


@dataclass(frozen=True)
class _ReadRun:
    selection: Selection

    def __call__(self, plan: RunPlan, work: Work) -> _Loaded:
        loaded = _Loaded({}, {}, [])
        with_hparams = Selection(self.selection.kinds | {"hparams"}, self.selection.tags, True)
        for output in plan.outputs:
            contents = Contents(output, with_hparams)
            series = series_in(contents, work)
            hparams: dict[str, Label] = {}
            for tag in [tag for tag, each in series.items() if each.kind == "hparams"]:
                for settings in series[tag].values:
                    hparams.update(settings | hparams)  # as in TensorBoard, the first holds
                if "hparams" not in self.selection.kinds or not self.selection.matches(tag):
                    del series[tag]
            loaded.series[output.name], loaded.hparams[output.name] = series, hparams
            loaded.findings.extend(contents.findings(plan))
        return loaded


def _name(path: str, run: str, is_list: bool) -> str:
    return run_location(path, run) if is_list else run


def _history_of(outcomes: Sequence[Outcome[_Loaded]], is_list: bool) -> History:
    series: dict[str, dict[str, Series]] = {}
    by_path: dict[str, dict[str, Hparams]] = {}
    for outcome in outcomes:
        if loaded := outcome.value:
            path = outcome.report.path
            own = by_path.setdefault(path, {})
            if not own.keys().isdisjoint(loaded.hparams):
                raise TfrepairError(
                    f"{path}: two URLs differ only in their login or query, so their runs would "
                    "have the same names; read them one at a time"
                )
            own |= loaded.hparams
            series |= {_name(path, run, is_list): tags for run, tags in loaded.series.items()}
            outcome.findings += loaded.findings
    hparams = {
        _name(path, run, is_list): settings
        for path, own in by_path.items()
        for run, settings in with_relatives(own).items()
    }
    return History(series, report_of(outcomes), hparams)
