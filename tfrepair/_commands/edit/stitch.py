"""`--stitch`: lays histories that each began from zero end to end.

A run can count several things, such as batches and epochs. Tags that count the same thing form an
*axis* and move by the same amount, so a validation point stays at the training step it belongs to.
"""

from collections.abc import Sequence

from tfrepair._commands.edit.moves import Offset, Offsets
from tfrepair._format.batch import Tallies, Tally, add_up
from tfrepair._format.kinds import is_timeless
from tfrepair._history import (
    LoggingIntervals,
    OutputRun,
    RunPlan,
    RunState,
    Segment,
    interval_of,
    loader_fixes,
    steps_in,
)

_SAME_AXIS = 1.6  # how far a step may be from its leader's at that moment, as a factor
_MAX_AXES = 32


def stitch(plan: RunPlan) -> tuple[list[OutputRun], Offsets]:
    """Join what the plan split off. A false start that the job went back on stays apart."""
    if len(plan.outputs) < 2:
        return plan.outputs, {}
    segments = plan.state.segments
    place = {segment: index for index, segment in enumerate(segments)}
    places = {
        output.name: sorted(place[segment] for file in output.files for segment in file.segments)
        for output in plan.outputs
        if output.role in ("run", "attempt")
    }
    *earlier, current = places.values()
    chain = [current]
    for history in sorted(earlier, key=max, reverse=True):
        if history[-1] < chain[-1][0]:
            chain.append(history)
    joined = [[segments[index] for index in history] for history in reversed(chain)]

    members = {segment for history in joined for segment in history}
    apart = [output for output in plan.outputs if output.files[0].segments[0] not in members]
    files = loader_fixes.files_of(segment for segment in segments if segment in members)
    loader_fixes.name_in_order(files)
    loader_fixes.declare_versions(files)
    return [*apart, OutputRun(plan.run.name, files)], _offsets(joined, _unmoved(plan.state))


def _unmoved(state: RunState) -> set[bytes]:
    """Tags that do not follow the job's progress, which every resume logs from zero as well.

    Config text is one, and a counter that no checkpoint saves is another.
    """
    tallies = add_up(segment.logged for segment in state.segments)
    tags = {tag for tag, t in tallies.items() if t.low == t.high == 0 or is_timeless(tag, t)}
    return tags.union(*state.verdicts.resets.values()) if state.verdicts else tags


def _offsets(histories: Sequence[Sequence[Segment]], unmoved: set[bytes]) -> Offsets:
    offsets: Offsets = {}
    reached: dict[bytes, tuple[int, int]] = {}  # each tag's highest step so far, and its interval
    for segments in histories:
        tallies = add_up(segment.tallies for segment in segments)
        series = {tag: tally for tag, tally in tallies.items() if tag not in unmoved}
        intervals = LoggingIntervals(segment.tallies for segment in segments)
        by_tag: dict[bytes, int] = {}
        for axis in _axes(series, segments):
            by_tag |= dict.fromkeys(axis, _offset(axis, series, intervals, reached))
        for tag, tally in series.items():
            interval = intervals.interval(tag) or reached.get(tag, (0, 0))[1]
            reached[tag] = tally.high + by_tag[tag], interval
        if any(by_tag.values()):
            moved = {tag: Offset([amount]) for tag, amount in by_tag.items()}
            offsets |= dict.fromkeys(segments, moved)
    return offsets


def _offset(
    axis: list[bytes],
    series: Tallies,
    intervals: LoggingIntervals,
    reached: dict[bytes, tuple[int, int]],
) -> int:
    """The longest curve goes on one interval later, or as much more as lets no tag go back."""
    known = [tag for tag in axis if tag in reached]
    if not known:
        return 0
    high, interval = reached[known[0]]
    on_the_beat = high + (interval or intervals.interval(known[0])) - series[known[0]].low
    return max(0, on_the_beat, *(reached[tag][0] + 1 - series[tag].low for tag in known))


def _axes(series: Tallies, segments: Sequence[Segment]) -> list[list[bytes]]:
    """Each axis's tags, the longest first."""

    def distance(leader: bytes, tag: bytes) -> float:
        # In one process if they share one, since the clock runs on between attempts.
        latest = (segment.tallies for segment in reversed(segments))
        both = next((each for each in latest if leader in each and tag in each), series)
        return _distance(both[leader], both[tag])

    axes: list[list[bytes]] = []
    for tag in sorted(series, key=lambda tag: -steps_in(series[tag])):
        distances = [distance(axis[0], tag) for axis in axes]
        if distances and (min(distances) <= _SAME_AXIS or len(axes) == _MAX_AXES):
            axes[distances.index(min(distances))].append(tag)
        else:
            axes.append([tag])
    return axes


def _distance(leader: Tally, tally: Tally) -> float:
    """By what factor a tag's last step differs from the leader's at that time; 1 if on its beat."""
    duration = leader.last_time - leader.first_time
    share = (tally.last_time - leader.first_time) / duration if duration > 0 else 1.0
    expected = leader.first + (leader.last - leader.first) * max(0.0, min(1.0, share))
    if abs(tally.last - expected) <= interval_of(leader):
        return 1.0
    low, high = sorted((abs(tally.last), abs(expected)))
    return high / max(low, 1)
