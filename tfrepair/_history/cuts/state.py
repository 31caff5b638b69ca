"""A run while it is being judged: its segments, and what has been taken out of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrepair._base.report import Cut
from tfrepair._format.file_names import writer_of
from tfrepair._format.kinds import spell
from tfrepair._history.index.blocks import Span
from tfrepair._history.index.scan import FileScan
from tfrepair._history.index.segments import Segment
from tfrepair._history.restarts.attempts import Attempt
from tfrepair._history.restarts.judge import Verdicts
from tfrepair._storage.runs import Run


class Orphans(NamedTuple):
    """A cut, with the values that it removed."""

    cut: Cut
    spans: list[Span]


class RunState:
    def __init__(self, run: Run, scans: Sequence[FileScan]) -> None:
        self.run, self.scans = run, scans
        self.segments: list[Segment] = []
        for scan in scans:
            if scan.stretches:
                writer = writer_of(scan.file.base_name)
                for index, stretch in enumerate(scan.stretches):
                    self.segments.append(Segment(scan.file, writer, stretch, not index))
        self.sort()
        self.attempts: list[Attempt] = []  # left empty where there is a single segment
        self.verdicts: Verdicts | None = None
        self.orphans: list[Orphans] = []

    def sort(self) -> None:
        if len(self.segments) > 1:
            self.segments.sort(key=Segment.order)

    def record_cut(
        self, removed: Iterable[Span], step: int | None, evidence: str, reason: str
    ) -> None:
        """Note what went, if anything did. `step` defaults to the lowest among it."""
        points: Counter[str] = Counter()
        steps: dict[str, tuple[int, int]] = {}
        spans, lows = [], []
        for span in removed:
            if tallies := span.tallies():
                spans.append(span)
                lows.append(min(tally.low for tally in tallies.values()))
                for tag, tally in tallies.items():
                    points[spell(tag)] += tally.points
                    low, high = steps.get(spell(tag), (tally.low, tally.high))
                    steps[spell(tag)] = min(low, tally.low), max(high, tally.high)
        if not spans:
            return
        spans.sort(key=lambda span: span.block.start)
        by_file: dict[str, list[Span]] = {}
        for span in spans:
            by_file.setdefault(span.block.file.name, []).append(span)
        first = min(by_file.values(), key=lambda group: group[0].block.batch.first_time)
        offset = min(span.first_offset() for span in first if span.block is first[0].block)
        step = min(lows) if step is None else step
        counts = dict(sorted(points.items()))
        cut = Cut(
            first[0].block.file.name,
            offset,
            step,
            evidence,
            counts,
            reason,
            None,
            dict(sorted(steps.items())),
        )
        spans.sort(key=lambda span: span.block.batch.first_time)
        self.orphans.append(Orphans(cut, spans))
