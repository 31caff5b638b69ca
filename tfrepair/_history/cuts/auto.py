"""The `auto` policy: judges each run of a family, and carries cuts between them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tfrepair._base.words import quoted
from tfrepair._format.batch import MIN_STEP
from tfrepair._format.kinds import spell, stepped_tags
from tfrepair._history.cuts.locate import remove_all, remove_orphans
from tfrepair._history.cuts.state import RunState
from tfrepair._history.index.segments import Segment
from tfrepair._history.restarts.attempts import find_attempts
from tfrepair._history.restarts.judge import judge
from tfrepair._history.restarts.lineage import Fate, Orphaning

Process = tuple[str, int]


class _Carry(NamedTuple):
    """A cut in one folder, as it bears on the others that the same process wrote."""

    run: str
    old: Segment
    new: Segment
    time: float
    step: int


def purge_auto(family: Sequence[RunState], rerun: str) -> None:
    """`family` holds runs that one process wrote, as `add_scalars` does, parents first."""
    carries: dict[Process, dict[Process | None, _Carry]] = {}
    for state in family:
        _apply_carries(state, carries)
        for carry in _purge_run(state, rerun):
            if carry.old.writer.process:
                known = carries.setdefault(carry.old.writer.process, {})
                known.setdefault(carry.new.writer.process, carry)
    if len(family) > 1:
        for state in family:
            _apply_carries(state, carries)


def _purge_run(state: RunState, rerun: str) -> list[_Carry]:
    if len(state.segments) < 2:
        return []
    state.attempts, rhythm = find_attempts(state.segments)
    state.sort()
    verdicts = state.verdicts = judge(state.attempts, rhythm, state.run.one_writer)
    for attempt, generation in verdicts.generations.items():
        for segment in attempt.segments:
            segment.generation = generation

    carries = []
    for orphaning in verdicts.orphanings:
        new = orphaning.new
        tag, step = next(iter(new.anchors.items()), (b"", 0))
        for rank in orphaning.old.ranks:
            removed, time = remove_orphans(rank, new, orphaning.fate)
            state.record_cut(removed, step, *_evidence(orphaning, tag, step))
            if time < math.inf:
                since = step if time > -math.inf else MIN_STEP
                time = max(time, rank[0].opened)
                carries.append(
                    _Carry(state.run.name, rank[0], new.attempt.ranks[0][0], time, since)
                )
    if rerun == "drop":
        for attempt, generation in verdicts.generations.items():
            if generation != verdicts.current:
                reason = "the job was started over from scratch, and --rerun drop was given"
                state.record_cut(remove_all(attempt.segments), None, "rerun", reason)
    return carries


def _evidence(orphaning: Orphaning, tag: bytes, step: int) -> tuple[str, str]:
    old, new, fate = orphaning
    name = quoted(spell(tag))
    reached = f"step {old.curves[tag].last:,}" if tag in old.curves else None
    if fate is Fate.ABANDONED:
        stopped = f"it stopped at {reached}" if reached else "it stopped early"
        return "dead-end", f"{stopped}, and the job went on from another attempt's step {step:,}"
    if fate is Fate.SIDE:
        return "resume", f"the job resumed at step {step:,}, and logged these curves again"
    after = f", after reaching {reached}" if reached else ""
    if new.by_start:
        return "start", f"a START says that the job resumed at step {step:,}{after}"
    if reached and old.curves[tag].last < step:
        return "resume", f"the job resumed before step {step:,}, and logged these steps again"
    return "resume", f"{name} went back to step {step:,} in a later attempt{after}"


def _apply_carries(state: RunState, carries: dict[Process, dict[Process | None, _Carry]]) -> None:
    if not carries:
        return
    name = state.run.name
    last_opened = {segment.writer.process: segment.opened for segment in state.segments}
    for segment in state.segments:
        process = segment.writer.process
        for carry in carries.get(process, {}).values() if process else ():
            new = carry.new
            from_above = carry.run == "." or name.startswith(carry.run + "/")
            reopened = last_opened.get(new.writer.process, -math.inf) >= new.opened
            # In containers, every attempt has the same pid.
            is_newer = process == new.writer.process and segment.opened >= new.opened
            if carry.run == name or is_newer or (reopened and not from_above):
                continue
            limits = dict.fromkeys(stepped_tags(segment.tallies), carry.step)
            reason = f"the same process was cut at this moment in the run {quoted(carry.run)}"
            step = None if carry.step == MIN_STEP else carry.step
            state.record_cut(segment.remove_from_steps(limits, carry.time), step, "carried", reason)
