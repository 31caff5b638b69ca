"""Finds the stretches in which a counter rises. It reads only blocks in which one goes back."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from tfrepair._history import Segment, Span


class Lap(NamedTuple):
    """Values of one tag in one segment, from one restart of its counter to the next."""

    segment: Segment
    place: int  # as in `Offset`
    points: int
    first: int  # a step, as is the next
    last: int
    first_time: float
    last_time: float

    @property
    def interval(self) -> int:
        """0 if it has one step only."""
        gaps = self.points - 1
        return max(round((self.last - self.first) / gaps), 1) if self.last > self.first else 0


def laps_in(segment: Segment, tags: Mapping[bytes, bool]) -> dict[bytes, list[Lap]]:
    """For each tag, `tags` says whether a step that repeats begins a lap too."""
    found: dict[bytes, list[Lap]] = {}
    for span in segment.spans:
        for tag, lap in _laps_of_span(segment, span, tags):
            laps = found.setdefault(tag, [])
            if laps and lap.first >= laps[-1].last + tags[tag]:
                points = laps[-1].points + lap.points
                laps[-1] = laps[-1]._replace(points=points, last=lap.last, last_time=lap.last_time)
            else:
                laps.append(lap)
    return found


def _laps_of_span(
    segment: Segment, span: Span, tags: Mapping[bytes, bool]
) -> Iterator[tuple[bytes, Lap]]:
    unread = set()
    for tag, t in span.tallies().items():
        if tag not in tags:
            continue
        if t.backs or (t.repeats and tags[tag]):
            unread.add(tag)
        else:
            ends = t.first, t.last, t.first_time, t.last_time
            yield tag, Lap(segment, span.block.start, t.points, *ends)
    if unread:
        yield from _read_laps(segment, span, unread, tags)


def _read_laps(
    segment: Segment, span: Span, wanted: Collection[bytes], at_repeats: Mapping[bytes, bool]
) -> Iterator[tuple[bytes, Lap]]:
    import numpy as np

    rows, _ = span.block.load()
    indices = np.array(rows.tag)
    is_wanted = np.array([*(tag in wanted for tag in rows.tags), False])[indices]
    chosen = np.flatnonzero(is_wanted & np.frombuffer(span.mask(rows), np.bool_))
    chosen = chosen[np.argsort(indices[chosen], kind="stable")]
    tags, steps, times = indices[chosen], np.array(rows.step)[chosen], np.array(rows.wall_time)
    repeats = np.array([at_repeats.get(tag, False) for tag in rows.tags])[tags[1:]]
    goes_back = np.where(repeats, steps[1:] <= steps[:-1], steps[1:] < steps[:-1])
    firsts = np.flatnonzero(np.concatenate([[True], goes_back | (tags[1:] != tags[:-1])]))
    lasts = np.append(firsts[1:], len(chosen)) - 1
    columns = (
        tags[firsts],
        np.array(rows.offset)[chosen[firsts]] + span.block.start,
        lasts - firsts + 1,
        steps[firsts],
        steps[lasts],
        times[chosen[firsts]],
        times[chosen[lasts]],
    )
    for tag, *fields in zip(*(column.tolist() for column in columns), strict=True):
        yield rows.tags[tag], Lap(segment, *fields)
