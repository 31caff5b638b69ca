"""`--stitch`: lays histories that each began from zero end to end.

A run can count several things, such as batches and epochs. Tags that count the same thing form an
*axis* and move by the same amount, so a validation point stays at the training step it belongs to.
"""

from collections.abc import Iterator, Sequence

from tfrepair._events.kinds import is_timeless
from tfrepair._history import mend
from tfrepair._history.attempts import interval_of, steps_in
from tfrepair._history.names import names_in_order
from tfrepair._history.plan import RunPlan
from tfrepair._history.segments import Segment
from tfrepair._history.stream import OutputRun
from tfrepair._records.batch import Tallies, Tally, add_up

Offsets = dict[Segment, dict[bytes, int]]  # what to add to the steps of each tag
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
    }
    *earlier, current = places.values()
    chain = [current]
    for history in sorted(earlier, key=max, reverse=True):
        if history[-1] < chain[-1][0]:
            chain.append(history)
    joined = [[segments[index] for index in history] for history in reversed(chain)]

    members = {segment for history in joined for segment in history}
    apart = [output for output in plan.outputs if output.files[0].segments[0] not in members]
    files = mend.files_of(segment for segment in segments if segment in members)
    for file, name in zip(files, names_in_order([file.name for file in files]), strict=True):
        file.name = name
        list(mend.settle_version(file, plan.run.name))
    return [*apart, OutputRun(plan.run.name, files)], _offsets(joined)


def _offsets(histories: Sequence[Sequence[Segment]]) -> Offsets:
    offsets: Offsets = {}
    reached: dict[bytes, tuple[int, int]] = {}  # each tag's highest step so far, and its interval
    for segments in histories:
        tallies = add_up(segment.tallies for segment in segments)
        series = {tag: tally for tag, tally in tallies.items() if not is_timeless(tag, tally)}
        by_tag: dict[bytes, int] = {}
        for axis in _axes(series):
            by_tag |= dict.fromkeys(axis, _offset(axis, series, reached))
        for tag, tally in series.items():
            interval = interval_of(tally) or reached.get(tag, (0, 0))[1]
            reached[tag] = tally.high + by_tag[tag], interval
        offsets |= dict.fromkeys(segments, by_tag)
    return offsets


def _offset(axis: list[bytes], series: Tallies, reached: dict[bytes, tuple[int, int]]) -> int:
    """The longest curve goes on one interval later, or as much more as lets no tag go back."""
    known = [tag for tag in axis if tag in reached]
    if not known:
        return 0
    high, interval = reached[known[0]]
    on_the_beat = high + (interval or interval_of(series[known[0]])) - series[known[0]].low
    return max(0, on_the_beat, *(reached[tag][0] + 1 - series[tag].low for tag in known))


def _axes(series: Tallies) -> Iterator[list[bytes]]:
    """Each axis's tags, the longest first."""
    axes: list[list[bytes]] = []
    for tag in sorted(series, key=lambda tag: -steps_in(series[tag])):
        distances = [_distance(series[axis[0]], series[tag]) for axis in axes]
        if distances and (min(distances) <= _SAME_AXIS or len(axes) == _MAX_AXES):
            axes[distances.index(min(distances))].append(tag)
        else:
            axes.append([tag])
    return iter(axes)


def _distance(leader: Tally, tally: Tally) -> float:
    """By what factor a tag's last step differs from the leader's at that time; 1 if on its beat."""
    duration = leader.last_time - leader.first_time
    share = (tally.last_time - leader.first_time) / duration if duration > 0 else 1.0
    expected = leader.first + (leader.last - leader.first) * max(0.0, min(1.0, share))
    if abs(tally.last - expected) <= interval_of(leader):
        return 1.0
    low, high = sorted((abs(tally.last), abs(expected)))
    return high / max(low, 1)
