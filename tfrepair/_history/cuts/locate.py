"""Turns a verdict into the exact values that go, reading only the blocks around the cut."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tfrepair._format.batch import MIN_STEP, Rows, add_up
from tfrepair._format.kinds import stepped_tags
from tfrepair._history.index.blocks import Span
from tfrepair._history.index.segments import Segment
from tfrepair._history.restarts.lineage import Beginning, Fate

Removed = list[Span]


class Moment(NamedTuple):
    """A record among the segments of one process."""

    place: int  # counts their spans
    offset: int
    time: float


class _Process:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        self.tallies = add_up(segment.tallies for segment in segments)
        self.places = [(s, index) for s in segments for index in range(len(s.spans))]
        self.mortal = stepped_tags(self.tallies)
        self._loaded: tuple[int, Rows, bytes] | None = None

    def span(self, place: int) -> Span:
        segment, index = self.places[place]
        return segment.spans[index]

    def load(self, place: int) -> tuple[Rows, bytes]:
        if self._loaded is None or self._loaded[0] != place:
            rows, _ = self.span(place).block.load()
            self._loaded = place, rows, self.span(place).mask(rows)
        return self._loaded[1:]

    def last_continued(self, anchors: Mapping[bytes, int]) -> tuple[int, int, bytes] | None:
        """The place, row and tag of the last value that the new attempt continues from."""
        for place in reversed(range(len(self.places))):
            tallies = self.span(place).tallies()
            if not any(tally.low < anchors.get(tag, MIN_STEP) for tag, tally in tallies.items()):
                continue
            rows, mask = self.load(place)
            limits = [anchors.get(tag, MIN_STEP) for tag in rows.tags] + [MIN_STEP]
            steps, tags = rows.step, rows.tag
            for row in reversed(range(len(rows))):
                if steps[row] < limits[tags[row]] and mask[row]:
                    return place, row, rows.tags[tags[row]]
        return None

    def values_after(self, place: int, row: int) -> Iterator[tuple[Moment, bytes, int]]:
        """The values of the records that follow the one with `row`; -1 is before the first."""
        for here in range(place, len(self.places)):
            rows, mask = self.load(here)
            passed = rows.offset[row] if here == place and row >= 0 else -1
            for i in range(row + 1 if here == place else 0, len(rows)):
                if mask[i] and rows.tag[i] >= 0 and rows.offset[i] > passed:
                    moment = Moment(here, rows.offset[i], rows.wall_time[i])
                    yield moment, rows.tags[rows.tag[i]], rows.step[i]

    def find_cut(self, anchors: Mapping[bytes, int]) -> Moment | None:
        """The first record that is surely past the checkpoint.

        Between the last continued value and the first superseded one, the checkpoint could lie
        anywhere. Only a record at a step that the new attempt redoes shows that it has passed.
        """
        place, row, key = self.last_continued(anchors) or (0, -1, next(iter(anchors)))
        if self.tallies[key].high < anchors[key]:
            high = anchors[key] + max(self.tallies[key].max_gap - 1, 0)
        else:
            high = next(step for _, tag, step in self.values_after(place, row) if tag == key)
        later = self.values_after(place, row)
        return next((moment for moment, _, step in later if anchors[key] <= step <= high), None)

    def cut_from(self, moment: Moment) -> Removed:
        def tail(rows: Rows, mask: bytes) -> bytes:
            first = bisect_left(rows.offset, moment.offset)
            mortal = [tag in self.mortal for tag in rows.tags] + [False]
            return bytes(first) + bytes(map(mortal.__getitem__, rows.tag[first:]))

        removed: Removed = []
        for place in range(moment.place, len(self.places)):
            segment, index = self.places[place]
            if place == moment.place and moment.offset:
                gone = segment.remove(lambda span: span.split_rows(tail), [index])
            else:
                gone = segment.remove(lambda span: span.split_tags(self.mortal), [index])
            removed += gone
        return removed

    def remove_rewritten(self, limits: Mapping[bytes, int]) -> Removed:
        return [span for segment in self.segments for span in segment.remove_from_steps(limits)]


def remove_all(segments: Sequence[Segment]) -> Removed:
    return _Process(segments).cut_from(Moment(0, 0, -math.inf))


def remove_orphans(
    segments: Sequence[Segment], new: Beginning, fate: Fate
) -> tuple[Removed, float]:
    """Apply a verdict to one process. Also returns the time from which all it wrote is orphaned."""
    if fate in (Fate.OVERTAKEN, Fate.ABANDONED):
        return remove_all(segments), -math.inf
    process = _Process(segments)
    if fate is Fate.SIDE:
        return process.remove_rewritten(new.rewrites), math.inf
    anchors = {tag: step for tag, step in new.anchors.items() if tag in process.tallies}
    went_back = sum(process.tallies[tag].high >= step for tag, step in anchors.items())
    moment = process.find_cut(anchors) if went_back or (anchors and new.by_start) else None
    removed = process.cut_from(moment) if moment else []

    # Before the cut, a curve that is in step with the checkpoint has at most its last step redone.
    limits = {}
    for tag, left in add_up(segment.tallies for segment in segments).items():
        if tag in new.rewrites:
            only_last = left.high <= new.attempt.curves[tag].first and not left.repeats
            is_evidence = tag in anchors and 2 * went_back > len(anchors)
            if is_evidence or (only_last and fate is Fate.RESUMED):
                limits[tag] = new.rewrites[tag]
    return removed + process.remove_rewritten(limits), moment.time if moment else math.inf
