"""The surviving scalars of a run, as arrays with one value for each step."""

from collections.abc import Collection

import numpy as np

from tfrepair._history import OutputRun
from tfrepair._series.numbers import Points, joined, points_of
from tfrepair._series.points import chunks_of, kinds_in

Series = dict[str, Points]


def scalar_tags(output: OutputRun) -> list[str]:
    return [tag for tag, kind in kinds_in(output).items() if kind == "scalars"]


def series_of(output: OutputRun, tags: Collection[str]) -> Series:
    """Each tag's points by rising step. Of several at one step, the last counts."""
    parts: dict[str, list[Points]] = {}
    for chunk in chunks_of(output.chunks()):
        rows = chunk.rows[chunk.has_tag(tags) & chunk.is_number()]
        rows = rows[np.argsort(rows["tag"], kind="stable")]
        indices, starts = np.unique(rows["tag"], return_index=True)
        by_tag = np.split(points_of(rows, rows["tag"]), starts[1:])
        for index, points in zip(indices.tolist(), by_tag, strict=False):
            parts.setdefault(chunk.tags[index], []).append(points)
    series = {}
    for tag in list(parts):
        points = joined(parts.pop(tag))[::-1]
        series[tag] = points[np.unique(points["step"], return_index=True)[1]]
    return series
