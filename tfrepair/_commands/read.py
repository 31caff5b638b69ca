"""`read`: the repaired history in memory."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tfrepair._base.errors import TfrepairError, require
from tfrepair._base.options import (
    PathLike,
    SharedOptions,
    as_tuple,
    options,
    reads_logs,
)
from tfrepair._base.progress import Progress
from tfrepair._base.report import Finding, Report
from tfrepair._base.words import counted, some_of
from tfrepair._base.workers import Work
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._format import values
from tfrepair._history import RunPlan
from tfrepair._series.grouping import order_by_tag
from tfrepair._series.hparams import hparams_of
from tfrepair._series.numbers import SCALAR, Numbers, Scalars, is_rounded, numbers_of
from tfrepair._series.points import Chunk, Point
from tfrepair._series.selection import Contents, Selection, kinds_from
from tfrepair._series.tables.names import as_text, column_names

if TYPE_CHECKING:
    from typing_extensions import Unpack

_DECODERS: dict[str, Callable[[Point], object]] = {
    "pr_curves": lambda point: values.pr_curve_of(point.value),
    "text": lambda point: values.text_of(point.value)[()],
    "images": lambda point: tuple(image.data for image in values.images_of(point.value)),
    "audio": lambda point: tuple(clip.data for clip in values.clips_of(point.value)),
    "hparams": lambda point: hparams_of(point.value),
}
_KINDS = ("scalars", "histograms", *_DECODERS)


@dataclass(frozen=True, eq=False)
class Series:
    """One tag's points, in the order in which they were logged.

    The values of `scalars` are float64, or int64 or uint64 if all are integers. Those of other
    kinds, and scalars that no one dtype holds exactly, are objects.
    """

    kind: str
    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.steps)


@dataclass(frozen=True, eq=False, repr=False)
class History(Mapping[str, Mapping[str, Series]]):
    """A mapping of run, then tag, to a Series. `report` tells what was cut, skipped or failed."""

    _runs: dict[str, dict[str, Series]]
    report: Report

    def __getitem__(self, run: str) -> Mapping[str, Series]:
        return MappingProxyType(self._runs[run])

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<History of {counted(len(self), 'run')}: {some_of(self)}>"

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` of the scalars: run, tag, step, wall_time and value."""
        pandas = require("pandas", "tables")
        labels, columns, rounded = _long_table(self._runs)
        frame = {name: pandas.Categorical.from_codes(*coded) for name, coded in labels.items()}
        exact = {"value~exact": rounded.integers()} if rounded else {}
        return pandas.DataFrame(frame | columns | exact, copy=False)

    def to_arrow(self) -> Any:
        """The same as a `pyarrow.Table`."""
        from tfrepair._series.tables import arrow

        labels, columns, rounded = _long_table(self._runs)
        arrays = {n: arrow.coded(codes, arrow.strings_of(v)) for n, (codes, v) in labels.items()}
        arrays |= {name: arrow.array_of(column) for name, column in columns.items()}
        if rounded:
            arrays["value~exact"] = arrow.exact_integers(rounded)
        return arrow.pa.Table.from_arrays(list(arrays.values()), list(arrays))


@reads_logs
def read(
    path: PathLike,
    *,
    tag: str | Iterable[str] | None = None,
    kinds: str | Iterable[str] = "all",
    progress: Progress | None = None,
    **shared: "Unpack[SharedOptions]",
) -> History:
    """Read every surviving value under `path` into memory.

    `tag` and `run` hold globs, and `kinds` is a comma list or `all`. Raises TfrepairError if there
    are no logs, or none could be read. A run that fails among others is absent, with a
    RuntimeWarning and a `run-failed` finding in the result's `report`.
    """
    chosen = options(**shared)
    task = _ReadRun(Selection(kinds_from(kinds, _KINDS), as_tuple(tag)))
    with open_runs(os.fspath(path), chosen, progress) as runs:
        outcomes = process(runs, chosen, task, progress, passes=2)
    if all(outcome.failed for outcome in outcomes):
        raise TfrepairError(outcomes[0].findings[0].message)
    found: dict[str, dict[str, Series]] = {}
    for outcome in outcomes:
        if outcome.value:
            found |= outcome.value[0]
            outcome.findings += outcome.value[1]
    if failed := [outcome for outcome in outcomes if outcome.failed]:
        names = some_of([outcome.report.name for outcome in failed])
        message = f"left out {names}, which could not be read: {failed[0].findings[0].message}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return History(found, report_of(outcomes))


@dataclass(frozen=True)
class _ReadRun:
    selection: Selection

    def __call__(
        self, plan: RunPlan, work: Work
    ) -> tuple[dict[str, dict[str, Series]], list[Finding]]:
        runs = {}
        findings: list[Finding] = []
        for output in plan.outputs:
            contents = Contents(output, self.selection)
            runs[output.name] = _series_in(contents, work)
            findings += contents.findings(plan)
        return runs, findings


def _series_in(contents: Contents, work: Work) -> dict[str, Series]:
    scalars = _ScalarsByTag(contents)
    others: dict[str, dict[str, list[tuple[int, float, object]]]] = {k: {} for k in _KINDS[1:]}
    for chunk in contents.chunks(work):
        scalars.add(contents.scalars(chunk))
        for kind, tag, point in _others_in(contents, chunk):
            others[kind].setdefault(tag, []).append(point)
    series = dict(scalars.series())
    for kind, by_tag in others.items():
        names = column_names(list(by_tag), series, kind)
        for name, found in zip(names, by_tag.values(), strict=True):
            steps, times, items = zip(*found, strict=True)
            objects = np.fromiter(items, object, len(items))
            series[name] = Series(kind, np.array(steps, np.int64), np.array(times), objects)
    return series


def _others_in(
    contents: Contents, chunk: Chunk
) -> Iterator[tuple[str, str, tuple[int, float, object]]]:
    """Of each value that is no scalar: its kind, its tag, and its step, wall time and content."""
    if found := contents.histograms(chunk):
        points = zip(
            found.steps.tolist(), found.wall_times.tolist(), found.values.each(), strict=True
        )
        yield from zip(repeat("histograms"), found.tags, points)
    for kind, decode in _DECODERS.items():
        for point, content in contents.decoded(kind, chunk, decode):
            yield kind, point.tag, (point.step, point.wall_time, content)


class _ScalarsByTag:
    """Puts each point straight in its final place, since the scan has counted each tag's."""

    def __init__(self, contents: Contents) -> None:
        self._tags = contents.tags("scalars")
        sizes = np.array([contents.sizes[tag] for tag in self._tags], np.intp)
        self._starts = sizes.cumsum() - sizes
        self._ends = self._starts.copy()
        fields = ("step", "wall_time", "bits", "type")
        self._columns = {name: np.empty(sizes.sum(), SCALAR[name]) for name in fields}

    def add(self, points: Scalars) -> None:
        order = order_by_tag(points["tag"], len(self._tags))
        counts = np.bincount(points["tag"], minlength=len(self._tags))
        self._ends += counts
        places = (self._ends - counts.cumsum()).repeat(counts) + np.arange(len(points))
        for name, column in self._columns.items():
            column[places] = points[name][order]

    def series(self) -> Iterator[tuple[str, Series]]:
        for tag, start, end in zip(self._tags, self._starts, self._ends, strict=True):
            if start < end:
                steps, times, *numbers = (column[start:end] for column in self._columns.values())
                yield tag, Series("scalars", steps, times, Numbers(*numbers).exactly())


def _long_table(
    runs: Mapping[str, Mapping[str, Series]],
) -> tuple[dict[str, tuple[NDArray[np.int32], list[str]]], dict[str, NDArray[Any]], Numbers | None]:
    """The columns of labels and of numbers, and the values again if their column rounds any."""
    names, tags, found = [], [], []
    for run, by_tag in runs.items():
        for tag, series in by_tag.items():
            if series.kind == "scalars":
                names.append(as_text(run))
                tags.append(tag)
                found.append(series)
    sizes = np.array([len(series) for series in found], np.intp)

    def coded(labels: list[str]) -> tuple[NDArray[np.int32], list[str]]:
        codes = {label: code for code, label in enumerate(sorted(set(labels)))}
        return np.array([codes[label] for label in labels], np.int32).repeat(sizes), list(codes)

    def chained(parts: Iterable[NDArray[Any]], dtype: type) -> NDArray[Any]:
        return np.concatenate([np.zeros(0, dtype), *parts])

    parts = [numbers_of(series.values) for series in found]
    numbers = Numbers(
        chained((part.bits for part in parts), np.int64),
        chained((part.types for part in parts), np.uint8),
    )
    types = numbers.joined_types()
    columns = {
        "step": chained((series.steps for series in found), np.int64),
        "wall_time": chained((series.wall_times for series in found), np.float64),
        "value": numbers.cast(types),
    }
    return (
        {"run": coded(names), "tag": coded(tags)},
        columns,
        numbers if is_rounded(types) else None,
    )
