"""Groups a run's segments into attempts, and puts them in their true order.

A *curve* is a tag that has more than one step somewhere in the run and never goes back inside an
attempt. An attempt's *leading* curves have at least half as many steps as its longest.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, pairwise

from tfrepair._format.batch import Tallies, Tally, add_up
from tfrepair._format.kinds import is_timeless, kind_of
from tfrepair._history.index.segments import Segment

MAX_CLOCK_ERROR = 24 * 3600
_RIVALS = 32  # how many earlier attempts a new one is tried against as a fellow rank


def steps_in(curve: Tally) -> int:
    return curve.points - curve.repeats


def interval_of(curve: Tally) -> int:
    """A curve's usual gap between steps, or its widest if it has no usual one; 0 if unknown."""
    gaps = steps_in(curve) - 1
    if gaps <= 2:
        return curve.max_gap
    # The two extremes are left out: a first point off the beat, a hole that damage left.
    usual = (curve.last - curve.first - curve.min_gap - curve.max_gap) / (gaps - 2)
    regular = usual <= 1.25 * curve.min_gap or usual >= 0.9 * curve.max_gap
    return round(usual) if regular or (gaps >= 10 and usual.is_integer()) else curve.max_gap


def seconds_per_step(curve: Tally) -> float:
    steps = curve.last - curve.first
    return (curve.last_time - curve.first_time) / steps if steps > 0 else 0.0


def longest(curves: Tallies) -> list[bytes]:
    """The tags with at least half as many steps as the longest, longest first."""
    scalars = [tag for tag, curve in curves.items() if kind_of(tag, curve) == "scalars"]
    ranked = sorted(scalars or curves, key=lambda tag: -steps_in(curves[tag]))
    return [tag for tag in ranked if 2 * steps_in(curves[tag]) >= steps_in(curves[ranked[0]])]


class Attempt:
    """One launch of a job: a process, or several ranks that ran side by side."""

    def __init__(self, segments: list[Segment], curves: Tallies) -> None:
        self.ranks = [segments]
        self.curves = curves
        self.leading = longest(curves)
        self.points = sum(curve.points for curve in curves.values())
        self.host = segments[0].writer.host
        self.start_step = segments[0].start_step
        self.opened = segments[0].opened
        self.closed = max(segment.closed for segment in segments)

    @property
    def segments(self) -> list[Segment]:
        return [segment for rank in self.ranks for segment in rank]

    @property
    def tags(self) -> set[bytes]:
        return {tag for segment in self.segments for tag in segment.tallies}

    @property
    def steps(self) -> int:
        return steps_in(self.curves[self.leading[0]]) if self.leading else 0

    @property
    def has_begun(self) -> bool:
        """Whether it logged more than the config that many jobs write at step 0."""
        tallies = (tally for segment in self.segments for tally in segment.tallies.values())
        return bool(self.curves) or any(tally.high > 0 for tally in tallies)

    def writes_most(self, tags: Collection[bytes]) -> bool:
        return 2 * sum(tag in self.curves for tag in tags) > len(tags)

    def add_rank(self, other: "Attempt") -> None:
        self.ranks += other.ranks
        self.closed = max(self.closed, other.closed)
        for tag, curve in other.curves.items():
            own = self.curves.setdefault(tag, curve)
            if own.first == curve.first and curve.last > own.last:
                self.curves[tag] = curve
        self.leading = longest(self.curves)

    def shift_clock(self, seconds: float) -> None:
        self.opened += seconds
        self.closed += seconds
        for segment in self.segments:
            segment.clock_offset = seconds


class Rhythm:
    """How each curve of a run usually advances, going by the attempt that has most of it."""

    def __init__(self, parts: Iterable[Tallies]) -> None:
        self._fullest: Tallies = {}
        moving, excluded = set(), set()
        for tallies in parts:
            for tag, tally in tallies.items():
                fullest = self._fullest.setdefault(tag, tally)
                if tally.backs or is_timeless(tag, tally):
                    excluded.add(tag)
                if tally.high != fullest.low or tally.low != fullest.high:
                    moving.add(tag)
                if steps_in(tally) > steps_in(fullest):
                    self._fullest[tag] = tally
        self.tags = moving - excluded

    def curves_in(self, tallies: Tallies) -> Tallies:
        return {tag: tally for tag, tally in tallies.items() if tag in self.tags}

    def interval(self, tag: bytes, curve: Tally | None = None) -> int:
        """By `curve` if that is long enough to tell, else by the run; 0 if unknown."""
        return interval_of(curve if curve and steps_in(curve) > 3 else self._fullest[tag])

    def falls_short(self, tag: bytes, curve: Tally, step: int) -> int:
        """By how many steps `curve` fails to lead up to `step`."""
        return max(0, step - curve.last - (self.interval(tag, curve) or step - curve.last))

    def had_time(self, tag: bytes, curve: Tally, step: int, until: float) -> bool:
        """Whether the job could have got to `step` before `until`, without flushing its log."""
        paces = [pace for c in (curve, self._fullest[tag]) if (pace := seconds_per_step(c)) > 0]
        available = until - curve.last_time
        needed = self.falls_short(tag, curve, step) * min(paces, default=0)
        return available < 0 or needed <= 1.25 * available


def find_attempts(segments: Sequence[Segment]) -> tuple[list[Attempt], Rhythm]:
    """The attempts in their true order. `segments` are in the order of their wall times."""
    processes = _join_files(segments)
    tallies = [add_up(segment.tallies for segment in process) for process in processes]
    rhythm = Rhythm(tallies)
    attempts = [Attempt(p, rhythm.curves_in(t)) for p, t in zip(processes, tallies, strict=True)]
    attempts = _join_ranks(attempts)
    _correct_slow_clocks(attempts, rhythm)
    return sorted(attempts, key=lambda attempt: attempt.opened), rhythm


def _join_files(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Some jobs open a new writer for every epoch."""
    rhythm = Rhythm(segment.tallies for segment in segments)
    joined: list[list[Segment]] = []
    latest: dict[object, tuple[list[Segment], Tallies]] = {}
    origins: dict[bytes, int] = {}
    for segment in segments:
        curves, writer = rhythm.curves_in(segment.tallies), segment.writer
        earlier, so_far = latest.get(writer.process, ([], {}))
        # Containers reuse pids, but a new process begins its counter again.
        same_process = writer.process and earlier and earlier[-1].writer.counter < writer.counter
        if same_process and _carries_on(so_far, curves, origins, rhythm):
            earlier.append(segment)
            so_far.update(curves)
        else:
            joined.append([segment])
            latest[writer.process] = joined[-1], curves
        for tag, curve in curves.items():
            origins.setdefault(tag, curve.first)
    return joined


def _carries_on(old: Tallies, new: Tallies, origins: dict[bytes, int], rhythm: Rhythm) -> bool:
    carries_on = False
    for tag, curve in new.items():
        if tag in old:
            if origins[tag] + rhythm.interval(tag) < curve.first < old[tag].last:
                return False
            if curve.first > old[tag].last and not rhythm.falls_short(tag, old[tag], curve.first):
                carries_on = True
    return carries_on


def overlap_in_time(earlier_closed: float, later: Segment) -> bool:
    # TensorFlow rounds the first wall time of a file down to the second.
    rounded = later.opened.is_integer()
    opened = min(later.opened + 1, later.first_value_time) if rounded else later.opened
    return opened + later.clock_offset < earlier_closed


def _join_ranks(attempts: list[Attempt]) -> list[Attempt]:
    launches: list[Attempt] = []
    recent: deque[Attempt] = deque(maxlen=_RIVALS)
    for attempt in attempts:
        fellow = next((old for old in reversed(recent) if _ran_beside(old, attempt)), None)
        if fellow:
            fellow.add_rank(attempt)
            continue
        launches.append(attempt)
        if attempt.curves:
            recent.append(attempt)
    return launches


def _ran_beside(old: Attempt, new: Attempt) -> bool:
    if not overlap_in_time(old.closed, new.ranks[0][0]):
        return False
    if old.host == new.host and new.writes_most(old.leading):
        return True
    shared = (tag for tag in old.leading if tag in new.curves)
    return any(old.curves[tag].first == new.curves[tag].first for tag in shared)


def _correct_slow_clocks(attempts: list[Attempt], rhythm: Rhythm) -> None:
    """Move a host's attempts later if they begin where only the next host's could have led."""
    by_host = [list(group) for _, group in groupby((a for a in attempts if a.curves), _host)]
    earlier: dict[bytes, list[Tally]] = {}  # for each tag: its first, furthest and latest curve
    slow: dict[str, tuple[float, float]] = {}
    for group, following in pairwise(by_host):
        first = group[0]
        error = following[-1].closed - first.opened
        if 0 < error <= MAX_CLOCK_ERROR and _only_follows(first, following, earlier, rhythm):
            slow.setdefault(first.host, (first.opened, error))
        for attempt in group:
            for tag, curve in attempt.curves.items():
                origin, furthest, _ = earlier.get(tag, [curve] * 3)
                earlier[tag] = [origin, max(furthest, curve, key=lambda c: c.last), curve]
    for attempt in attempts:
        if attempt.host in slow and attempt.opened >= slow[attempt.host][0]:
            attempt.shift_clock(slow[attempt.host][1])


def _host(attempt: Attempt) -> str:
    return attempt.host


def _only_follows(
    early: Attempt, later: list[Attempt], earlier: dict[bytes, list[Tally]], rhythm: Rhythm
) -> bool:
    tag = early.leading[0]
    begin, interval = early.curves[tag].first, max(rhythm.interval(tag), 1)
    leads = [attempt.curves[tag] for attempt in later if tag in attempt.leading]
    if not any(c.first + interval <= begin <= c.last + interval for c in leads):
        return False
    if tag not in earlier:
        return True
    origin, *candidates = earlier[tag]
    if leads[0].first < origin.first + interval:
        return False
    return not any(rhythm.had_time(tag, curve, begin, early.opened) for curve in candidates)
