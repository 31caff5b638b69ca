"""Decides whether each attempt began from scratch or a checkpoint. It reads only summaries."""

from collections.abc import Sequence
from typing import NamedTuple

from tfrepair._format.batch import Tallies, Tally
from tfrepair._history.restarts.attempts import Attempt, Rhythm, interval_of, longest
from tfrepair._history.restarts.lineage import Beginning, Orphaning, trace
from tfrepair._history.restarts.roles import Stage, training_stages

_RECENT_HISTORIES = 8  # how far back a job may return after false starts


class Rerun(NamedTuple):
    attempt: Attempt
    tag: bytes
    ends: int  # the generation that it replaces


class Verdicts(NamedTuple):
    orphanings: list[Orphaning]
    reruns: list[Rerun]
    generations: dict[Attempt, int]
    current: int  # the generation that stays in the run
    resets: dict[Attempt, set[bytes]]  # counters that started over while the job carried on
    beginnings: list[Beginning]


class _History:
    """The attempts of one stage since it last started from scratch."""

    def __init__(self, generation: int, rhythm: Rhythm) -> None:
        self.generation, self.rhythm = generation, rhythm
        self.beginnings: list[Beginning] = []
        self.origins: dict[bytes, int] = {}
        self.furthest: Tallies = {}
        self.fullest: Attempt | None = None

    def add(self, beginning: Beginning) -> None:
        attempt = beginning.attempt
        self.beginnings.append(beginning)
        for tag, curve in attempt.curves.items():
            self.origins[tag] = min(curve.first, self.origins.get(tag, curve.first))
            if curve.last >= self.furthest.get(tag, curve).last:
                self.furthest[tag] = curve
        if self.fullest is None or attempt.points > self.fullest.points:
            self.fullest = attempt

    def starts_over(self, tag: bytes, curve: Tally) -> bool:
        interval = self.rhythm.interval(tag, self.furthest[tag])
        if curve.first < self.origins[tag] + max(interval, 1):
            return True
        own = interval_of(curve)
        return bool(own and interval) and own != interval and curve.first <= own

    def beginning_of(self, new: Attempt) -> Beginning:
        """Where `new` takes this history up. It has no anchors if nothing carries on."""
        assert self.fullest
        known = {tag: curve for tag, curve in new.curves.items() if tag in self.origins}
        carrying = {tag: curve for tag, curve in known.items() if not self.starts_over(tag, curve)}
        leading = [tag for tag in self.fullest.leading if tag in known]
        borne_out = [tag for tag in leading if self._bears_out_start(new, tag)]
        keys = [tag for tag in leading if tag in carrying or tag in borne_out] or longest(carrying)
        borne_out = borne_out or [tag for tag in keys if self._bears_out_start(new, tag)]
        anchors = {tag: known[tag].first for tag in keys}
        if borne_out and new.start_step:
            anchors |= dict.fromkeys(borne_out, new.start_step)
        rewrites = {tag: curve.first for tag, curve in carrying.items()} | anchors
        if borne_out and new.start_step:
            # Validation at the restored step repeats that step, but does not redo it.
            anchors |= {
                tag: step + 1 for tag, step in anchors.items() if step == new.start_step - 1
            }
        return Beginning(new, anchors, rewrites, by_start=bool(borne_out))

    def _bears_out_start(self, new: Attempt, tag: bytes) -> bool:
        start, curve = new.start_step, new.curves[tag]
        if not start or start <= self.origins[tag]:
            return False
        return start <= curve.first <= start + 3 * self.rhythm.interval(tag, curve)

    def beginning_at_start(self, new: Attempt, start: int, unsaved: set[bytes]) -> Beginning:
        """For an attempt with a START and no data yet, which cannot show what axis that is on.

        So every curve that could be on it is an anchor, and the one that keeps most decides.
        """
        plausible = (tag for tag, curve in self.furthest.items() if start <= 4 * curve.last)
        anchors = {
            tag: start for tag in plausible if self.origins[tag] < start and tag not in unsaved
        }
        # On its own it is not enough to undo a checkpoint that the job has already resumed from.
        resumed_at = self.beginnings[-1].anchors
        is_rollback = bool(resumed_at) and all(
            start < resumed_at.get(t, start + 1) for t in anchors
        )
        return Beginning(new, {} if is_rollback else anchors, {}, by_start=True)

    def could_lead_to(self, beginning: Beginning) -> bool:
        """False only if there was no time to get to where it begins."""
        latest, opened = self.beginnings[-1].attempt.curves, beginning.attempt.opened
        return any(
            self.rhythm.had_time(tag, curve, step, opened)
            for tag, step in beginning.anchors.items()
            for curve in (self.furthest[tag], latest.get(tag))
            if curve
        )

    def covers(self, beginning: Beginning) -> bool:
        return bool(beginning.anchors) and not any(
            self.rhythm.falls_short(tag, self.furthest[tag], step)
            for tag, step in beginning.anchors.items()
        )


class _Judge:
    def __init__(self, attempts: Sequence[Attempt], rhythm: Rhythm, one_writer: bool) -> None:
        self.attempts, self.rhythm, self.one_writer = attempts, rhythm, one_writer
        stages = training_stages(attempts, one_writer)
        self.stage_of = {attempt: stage for stage in stages for attempt in stage.attempts}
        self.histories: dict[Stage, list[_History]] = {stage: [] for stage in stages}
        self.generation = self.generations_used = 0
        self.generations: dict[Attempt, int] = {}
        self.reruns: list[Rerun] = []
        self.resets: dict[Attempt, set[bytes]] = {}
        self.unsaved: set[bytes] = set()  # counters seen to start over while the job carried on
        self.waiting: tuple[_History, Beginning] | None = None  # a START with no data yet
        self.latest: _History | None = None

    def verdicts(self) -> Verdicts:
        for attempt in self.attempts:
            if attempt in self.stage_of:
                self._place(attempt, self.stage_of[attempt])
            elif attempt.start_step and self.latest and not attempt.has_begun:
                beginning = self.latest.beginning_at_start(
                    attempt, attempt.start_step, self.unsaved
                )
                self.waiting = (self.latest, beginning) if beginning.anchors else None
            self.generations[attempt] = self.generation
        if self.waiting:
            self.waiting[0].add(self.waiting[1])

        histories = [history for stage in self.histories.values() for history in stage]
        beginnings = [beginning for history in histories for beginning in history.beginnings]
        trainers = {beginning.attempt for beginning in beginnings}
        sides = [a for a in self.attempts if a.curves and a not in trainers]
        # With a new writer for every step, a step that repeats shows nothing.
        telling = [h for h in histories if self.one_writer or (h.fullest and h.fullest.steps > 1)]
        orphanings = [o for h in telling for o in trace(h.beginnings, sides, self.rhythm)]
        orphanings.sort(key=lambda orphaning: orphaning.old.opened)
        return Verdicts(
            orphanings, self.reruns, self.generations, self.generation, self.resets, beginnings
        )

    def _place(self, new: Attempt, stage: Stage) -> None:
        histories = self.histories[stage]
        history = histories[-1] if histories else None
        if history is None or history.generation != self.generation:
            return self._begin(new, stage)
        beginning = history.beginning_of(new)
        if not beginning.anchors:
            return self._start_over(new, stage, history)
        if self.one_writer:  # its one axis shows the checkpoint better than any one curve
            step = min(beginning.rewrites.values())
            beginning = beginning._replace(anchors=dict.fromkeys(beginning.anchors, step))
        if not history.could_lead_to(beginning):
            # Someone launched the job without its resume flag, killed it, and launched it again.
            for older in reversed(histories[-_RECENT_HISTORIES:-1]):
                if older.covers(returning := older.beginning_of(new)):
                    histories.remove(older)
                    histories.append(older)
                    history, beginning, self.generation = older, returning, older.generation
                    break
        known = (tag for tag in new.curves if tag in history.origins)
        self.resets[new] = {tag for tag in known if tag not in beginning.rewrites}
        self.unsaved |= self.resets[new].intersection(new.leading)
        history.add(beginning)
        self.latest, self.waiting = history, None
        return None

    def _start_over(self, new: Attempt, stage: Stage, history: _History) -> None:
        assert history.fullest
        self.latest = self.waiting = None
        tags = [tag for tag in history.fullest.leading if tag in new.curves]
        is_rerun = stage.can_rerun
        # A single step could be a test of the model, or one more crash in a loop of them.
        too_short = new.steps == 1 and (new is stage.attempts[-1] or history.fullest.steps == 1)
        if self.one_writer:
            # If every column has changed, the shared axis still tells.
            begins = min(curve.first for curve in new.curves.values())
            is_rerun = bool(tags) or begins <= min(history.origins.values())
        elif not tags or too_short or self.unsaved.issuperset(new.curves):
            return
        if is_rerun:
            self.reruns.append(Rerun(new, (tags or new.leading)[0], self.generation))
            self.generation = self.generations_used = self.generations_used + 1
        self._begin(new, stage)

    def _begin(self, new: Attempt, stage: Stage) -> None:
        self.latest, self.waiting = _History(self.generation, self.rhythm), None
        self.latest.add(Beginning(new, {}, {}, by_start=False))
        self.histories[stage].append(self.latest)


def judge(attempts: Sequence[Attempt], rhythm: Rhythm, one_writer: bool) -> Verdicts:
    return _Judge(attempts, rhythm, one_writer).verdicts()
