"""Carries a cut to the other folders that the same process wrote, as `add_scalars` does."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tfrepair._base.words import quoted
from tfrepair._format.batch import MIN_STEP
from tfrepair._format.kinds import stepped_tags
from tfrepair._history.cuts.state import Aside, RunState
from tfrepair._history.index.segments import Segment

_Process = tuple[str, int]


class Carry(NamedTuple):
    """A cut in one folder, as it bears on the others."""

    run: str
    old: Segment
    new: Segment
    time: float
    step: int
    why_kept: str | None  # None if the values were dropped


class Carries:
    def __init__(self) -> None:
        self._by_process: dict[_Process, dict[_Process | None, Carry]] = {}

    def add(self, carries: Iterable[Carry]) -> None:
        for carry in carries:
            if carry.old.writer.process:
                known = self._by_process.setdefault(carry.old.writer.process, {})
                known.setdefault(carry.new.writer.process, carry)

    def apply(self, state: RunState) -> None:
        if not self._by_process:
            return
        name = state.run.name
        last_opened = {segment.writer.process: segment.opened for segment in state.segments}
        asides: dict[Carry, Aside] = {}
        for segment in state.segments:
            process = segment.writer.process
            for carry in self._by_process.get(process, {}).values() if process else ():
                new = carry.new
                from_above = carry.run == "." or name.startswith(carry.run + "/")
                reopened = last_opened.get(new.writer.process, -math.inf) >= new.opened
                # In containers, every attempt has the same pid.
                is_newer = process == new.writer.process and segment.opened >= new.opened
                if carry.run != name and not is_newer and (from_above or not reopened):
                    _cut(state, segment, carry, asides)


def _cut(state: RunState, segment: Segment, carry: Carry, asides: dict[Carry, Aside]) -> None:
    limits = dict.fromkeys(stepped_tags(segment.tallies), carry.step)
    removed = segment.remove_from_steps(limits, carry.time)
    if not any(span.tallies() for span in removed):
        return
    if carry.why_kept and carry not in asides:
        asides[carry] = state.new_aside("branch")
    reason = f"the same process was cut at this moment in the run {quoted(carry.run)}"
    step = None if carry.step == MIN_STEP else carry.step
    state.record_cut(removed, step, "carried", reason, None, asides.get(carry), carry.why_kept)
