"""A run's scalars as lines: what stays, what each cut takes, and what a rerun moves away."""

from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._base.report import DAMAGE
from tfrepair._base.workers import Work
from tfrepair._format.batch import Tallies
from tfrepair._format.kinds import spell
from tfrepair._history import OutputRun, RunPlan, Span, tally_spans
from tfrepair._survey.sampling import Points, Sample, Size, sample

MIN_BUCKETS, MAX_BUCKETS = 16, 1000  # for a tag; its lines share them
MAX_DAMAGE_MARKS = 50  # in a run


class Line(NamedTuple):
    fate: str  # kept, orphaned or moved
    source: int  # the index of its cut, or of the output that it is in
    points: int
    sample: Sample


def kept_samples(plan: RunPlan, tags: Collection[bytes], work: Work) -> dict[bytes, Sample]:
    """Just enough of each surviving curve to give its trend and its extremes."""
    output = plan.outputs[-1]
    sizes = {tag: Size(t.points, 1) for tag, t in output.tallies().items() if tag in tags}
    return sample(_spans_of(output), sizes, _file_starts(plan), work)


def lines_of(plan: RunPlan, logged: Tallies, budget: int, work: Work) -> dict[bytes, list[Line]]:
    """The lines of the tags in `logged`, the kept one first, with about `budget` points in all."""
    buckets = min(max(budget // (2 * len(logged) or 1), MIN_BUCKETS), MAX_BUCKETS)
    starts = _file_starts(plan)
    lines: dict[bytes, list[Line]] = {}
    for fate, source, spans, tallies in _streams(plan):
        sizes = {
            tag: Size(tally.points, -(-buckets * tally.points // logged[tag].points))
            for tag, tally in tallies.items()
            if tag in logged
        }
        for tag, found in sample(spans, sizes, starts, work).items():
            lines.setdefault(tag, []).append(Line(fate, source, sizes[tag].points, found))
    return lines


def _streams(plan: RunPlan) -> Iterator[tuple[str, int, list[Span], Tallies]]:
    *moved, kept = plan.outputs
    yield "kept", len(moved), _spans_of(kept), kept.tallies()
    for index, output in enumerate(moved):
        yield "moved", index, _spans_of(output), output.tallies()
    for index, orphans in enumerate(plan.state.orphans):
        yield "orphaned", index, orphans.spans, tally_spans(orphans.spans)


def _spans_of(output: OutputRun) -> list[Span]:
    return [span for file in output.files for span in file.spans]


def _file_starts(plan: RunPlan) -> dict[str, int]:
    files = plan.run.files
    starts = accumulate((file.size for file in files), initial=0)
    return {file.name: start for file, start in zip(files, starts, strict=False)}


def drawings(plan: RunPlan, lines: Mapping[bytes, Sequence[Line]]) -> Iterator[dict[str, Any]]:
    """Each tag as the page's script reads it."""
    damage = _damage_in(plan)
    for tag, own in lines.items():
        points = np.concatenate([line.sample.points for line in own])
        order = np.argsort(points["position"], kind="stable")
        unchanged = all(line.fate == "kept" for line in own) and (np.diff(order) > 0).all()
        yield {
            "tag": spell(tag),
            "lines": [
                {
                    "fate": line.fate,
                    "points": line.points,
                    "drawn": len(line.sample.points),
                    "cut": line.source if line.fate == "orphaned" else None,
                    "run": plan.outputs[line.source].name if line.fate == "moved" else None,
                }
                for line in own
            ],
            "steps": _packed(points["step"], "<i4"),
            "values": _packed(points["value"], "<f4"),
            "order": None if unchanged else _packed(order, "<i4"),  # as loaders read the input
            "damage": list(_damage_marks(points[order], damage)) if damage else [],
        }


class _Damage(NamedTuple):
    finding: int  # its index among the run's findings
    positions: tuple[int, int, int]  # of its file's start, of itself, and of its file's end


def _damage_in(plan: RunPlan) -> list[_Damage]:
    starts = _file_starts(plan)
    sizes = {file.name: file.size for file in plan.run.files}
    found = []
    for index, finding in enumerate(plan.findings):
        if finding.id in DAMAGE and finding.file in starts and finding.offset is not None:
            start = starts[finding.file]
            positions = start, start + finding.offset, start + sizes[finding.file]
            found.append(_Damage(index, positions))
    return found[:MAX_DAMAGE_MARKS]


def _damage_marks(points: Points, damage: Sequence[_Damage]) -> Iterator[dict[str, int]]:
    """The steps on either side of each damaged stretch, where its file holds this tag."""
    places = points["position"].searchsorted([found.positions for found in damage]).tolist()
    for found, (first, after, end) in zip(damage, places, strict=True):
        if first < end:
            low, high = points["step"][[max(after - 1, first), min(after, end - 1)]].tolist()
            yield {"finding": found.finding, "from": low, "to": high}


def _packed(numbers: NDArray[Any], narrow: str) -> str:
    """`TYPE:BASE64`, in the narrow type if that loses nothing, else as doubles."""
    with np.errstate(over="ignore", invalid="ignore"):
        packed = numbers.astype(narrow)
        if not ((packed == numbers) | (numbers != numbers)).all():
            packed = numbers.astype("<f8")
    return f"{packed.dtype.str[1:]}:{b64encode(packed.tobytes()).decode()}"
