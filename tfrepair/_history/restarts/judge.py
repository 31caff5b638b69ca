"""Gives each attempt its verdict, and so sorts a run's attempts into histories."""

from collections.abc import Sequence

from tfrepair._format.batch import Tallies
from tfrepair._history.restarts import thresholds as limit
from tfrepair._history.restarts.anchors import resume_point
from tfrepair._history.restarts.attempts import Attempt
from tfrepair._history.restarts.curves import LoggingIntervals, scalars_in, steps_in
from tfrepair._history.restarts.evidence import Evidence, decide, weigh
from tfrepair._history.restarts.history import History, ResumePoint
from tfrepair._history.restarts.parents import choose_parent, doubt_clocks
from tfrepair._history.restarts.roles import Stage, training_stages
from tfrepair._history.restarts.verdicts import NO_EVIDENCE, Rerun, Ruling, Verdicts

_SPLIT_VOTE = "its curves disagree on whether this is a resume"
_CONCURRENT = "the two attempts ran at the same time"
_UNREAD = "a launch whose steps could not be followed came between"
_WRONG_CLOCK = "a host's clock is wrong, and the attempts fit more than one order"
_NO_DATA = "the new attempt has logged nothing yet"


def judge(
    attempts: Sequence[Attempt], intervals: LoggingIntervals, one_writer: bool, has_clock: bool
) -> Verdicts:
    """`attempts` are in their true order. With `one_writer`, none is a side process."""
    return _Judge(attempts, intervals, one_writer, has_clock).verdicts()


class _Judge:
    def __init__(
        self,
        attempts: Sequence[Attempt],
        intervals: LoggingIntervals,
        one_writer: bool,
        has_clock: bool,
    ) -> None:
        self.attempts, self.intervals = attempts, intervals
        self.one_writer, self.has_clock = one_writer, has_clock
        stages = training_stages(attempts, one_writer)
        self.stage_of = {attempt: stage for stage in stages for attempt in stage.attempts}
        self.main = next((stage for stage in stages if stage.is_main), None)
        self.histories: dict[Stage | None, list[History]] = {}  # the latest last
        self.generation = self.generations_used = 0
        self.reached: Tallies = {}  # by the generation, in all of its stages
        self.rulings: dict[Attempt, Ruling] = {}
        self.generations: dict[Attempt, int] = {}
        self.reruns: list[Rerun] = []
        self.resets: dict[Attempt, set[bytes]] = {}
        self.unsaved: set[bytes] = set()  # counters seen to start over while the job carried on
        self.latest: History | None = None
        self.stillborn: tuple[History, Evidence] | None = None  # one step from scratch, so far
        self.unread: Attempt | None = None  # the latest whose steps go back for no known reason
        self.silent: Attempt | None = None  # a START with no data yet

    def verdicts(self) -> Verdicts:
        for attempt in self.attempts:
            if attempt.treatment:
                self._obey(attempt)
            elif attempt in self.stage_of:
                self._place(attempt, self.stage_of[attempt])
            elif attempt.start_step and not attempt.has_begun:
                self.silent = attempt
            if attempt not in self.rulings and attempt.goes_back:
                self.unread = attempt
            self.generations.setdefault(attempt, self.generation)
        if self.silent and self.latest:
            self._believe_start(self.silent, self.latest)
        for attempt in self.attempts:
            attempt.is_side = self.rulings.setdefault(attempt, Ruling("side")).verdict == "side"
        self._keep_sides_with_their_trainers()
        histories = [history for stage in self.histories.values() for history in stage]
        if len(histories) > 1 and len({attempt.host for attempt in self.attempts}) > 1:
            doubt_clocks(histories[-limit.RECENT :])
        current = self._outlasting(histories)
        return Verdicts(
            self.rulings, histories, self.reruns, self.generations, current, self.resets
        )

    def _place(self, new: Attempt, stage: Stage) -> None:
        histories = self.histories.get(stage, [])
        if not histories:
            return self._begin_stage(new, stage)
        history = histories[-1]
        evidence = weigh(history, new, self.has_clock)
        resumes, is_sure = decide(evidence)
        if self._continues_stillborn(new, stage):
            return None
        if not resumes:
            return self._start_over(new, stage, history, evidence, is_sure)
        point = resume_point(
            history, new, evidence, None if is_sure else _SPLIT_VOTE, self.one_writer
        )
        if self._only_looks_back(history, point):
            return None
        history, point, parent = choose_parent(histories, point)
        return self._resume(stage, history, point, parent, evidence)

    # --- Resumes ---

    def _only_looks_back(self, history: History, point: ResumePoint) -> bool:
        """A single step is an evaluation if it came with no training, or only repeats the last."""
        new, latest = point.attempt, history.points[-1].attempt
        tag, step = point.step_on(latest) or (None, 0)
        if new.steps > 1 or tag is None or step > latest.curves[tag].last:
            return False
        is_untrained = self.has_clock and history.logged_untrained(new, tag)
        if is_untrained or point.is_exact:
            return is_untrained and (not point.is_exact or step == latest.curves[tag].last)
        model = history.fullest
        is_training = model.steps > 1 and all(each in new.curves for each in model.leading)
        is_training = is_training and new.curves[tag].points == 1
        return step == latest.curves[tag].last and (not is_training or new.goes_on_with(latest))

    def _resume(
        self,
        stage: Stage | None,
        history: History,
        point: ResumePoint,
        parent: ResumePoint,
        evidence: Evidence,
    ) -> None:
        new = point.attempt
        if self.has_clock and not new.treatment and new.ran_while(parent.attempt):
            point = point._replace(doubt=point.doubt or _CONCURRENT)
        if not new.is_in_sure_order:
            point = point._replace(doubt=point.doubt or _WRONG_CLOCK)
        if self.unread and not point.anchors.keys().isdisjoint(self.unread.tags):
            point = point._replace(doubt=point.doubt or _UNREAD)
        self.resets[new] = {t for t in new.curves if t in history.origins} - point.rewrites.keys()
        self.unsaved |= self.resets[new]
        step = next(iter(point.anchors.values()))
        self.rulings[new] = Ruling("resume", evidence, point.doubt is None, step)
        history.add(point, parent)
        self._make_latest(stage, history)

    def _believe_start(self, new: Attempt, history: History) -> None:
        """A START with no data cannot show its axis, so the curve that it cuts least decides."""
        start = new.start_step or 0
        curves = scalars_in(history.furthest)
        fits = (t for t, c in curves.items() if history.origin(t) < start <= 4 * c.last)
        tags = sorted(set(fits) - self.unsaved, key=lambda tag: (curves[tag].last, tag))
        point = ResumePoint(new, dict.fromkeys(tags, start), {}, True, _NO_DATA)
        if tags and (parent := history.find_parent(point)):
            history.add(point, parent.point)
            self.rulings[new] = Ruling("resume", NO_EVIDENCE._replace(start=True), False, start)

    # --- New histories ---

    def _begin_stage(self, new: Attempt, stage: Stage) -> None:
        """New tags after the training are more of the same job, unless some curves collide."""
        colliding = [
            tag
            for tag, curve in scalars_in(new.curves).items()
            if tag in self.reached
            and curve.first < self.reached[tag].last
            and steps_in(curve) > limit.MAX_STRAYS
            and steps_in(self.reached[tag]) > 1
        ]
        if colliding:
            self._rerun(new, stage, NO_EVIDENCE._replace(start_over=tuple(colliding)), True)
        else:
            self.rulings[new] = Ruling("first")
            self._make_latest(stage, History(new, self.generation, self.intervals))

    def _start_over(
        self, new: Attempt, stage: Stage, history: History, evidence: Evidence, is_sure: bool
    ) -> None:
        self.silent = None
        if self.one_writer:
            return self._start_over_in_table(new, stage, history, evidence)
        if not evidence.start_over or self.unsaved.issuperset(new.curves):
            return None
        if new.steps == 1:  # a test of the model, or one more crash, unless the next goes on
            self.stillborn = History(new, self.generation, self.intervals), evidence
        elif len(history.points) == 1 == history.fullest.steps:  # nothing to call a history
            del self.rulings[self.histories[stage].pop().fullest]
            self.reached.clear()
            self._begin_stage(new, stage)
        elif history.generation != self.generation:
            self._begin_stage(new, stage)
        else:
            self._rerun(new, stage, evidence, is_sure)
        return None

    def _start_over_in_table(
        self, new: Attempt, stage: Stage, history: History, evidence: Evidence
    ) -> None:
        """If every column has changed, the shared axis still tells."""
        begins = min(curve.first for curve in new.curves.values())
        if evidence.start_over or begins <= min(map(history.origin, history.origins)):
            self._rerun(new, stage, evidence, True)
        else:
            self._begin_stage(new, stage)

    def _continues_stillborn(self, new: Attempt, stage: Stage) -> bool:
        """A launch of one step began a history after all, if the next begins right after it."""
        if not self.stillborn:
            return False
        history, began = self.stillborn
        evidence = weigh(history, new, self.has_clock)
        if not decide(evidence).resumes:
            return False
        point = resume_point(history, new, evidence, None, self.one_writer)
        parent = history.find_parent(point)
        if not parent or not parent.is_shown:
            return False
        self._rerun(history.fullest, stage, began, True)
        history = self.histories[stage][-1]
        self._resume(stage, history, point, history.points[0], evidence)
        return True

    def _rerun(self, new: Attempt, stage: Stage | None, evidence: Evidence, is_sure: bool) -> None:
        tag = next(iter((*evidence.start_over, *new.leading)))
        self.reruns.append(Rerun(new, tag, self.generation))
        self.generations_used += 1
        self.generations[new] = self.generations_used
        self.rulings[new] = Ruling("rerun", evidence, is_sure)
        self._make_latest(stage, History(new, self.generations_used, self.intervals))

    def _make_latest(self, stage: Stage | None, history: History) -> None:
        histories = self.histories.setdefault(stage, [])
        if not histories or histories[-1] is not history:
            histories[:] = [*(each for each in histories if each is not history), history]
        if history.generation != self.generation:
            self.generation, self.reached = history.generation, dict(history.furthest)
        self.reached.update(history.points[-1].attempt.curves)
        self.latest, self.stillborn, self.silent = history, None, None

    # --- A person's word ---

    def _obey(self, new: Attempt) -> None:
        assert new.treatment
        verdict, checkpoint = new.treatment
        history = self.latest
        if verdict == "side" or (not history and not new.curves):
            return
        stage = next((s for s, each in self.histories.items() if each[-1] is history), self.main)
        if not history:
            self.rulings[new] = Ruling("first")
            self._make_latest(stage, History(new, self.generation, self.intervals))
            return
        evidence = weigh(history, new, self.has_clock)
        if verdict == "resume":
            main = history.fullest.leading[0]
            point = ResumePoint(new, {main: checkpoint + 1}, evidence.firsts, True)
            history, point, parent = choose_parent(self.histories[stage], point)
            self._resume(stage, history, point._replace(doubt=None), parent, evidence)
        elif new.curves:
            self._rerun(new, stage, evidence, True)

    # --- Who shares a run ---

    def _keep_sides_with_their_trainers(self) -> None:
        """A launch may open a writer for its config just before the one that it trains with."""
        trainer: Attempt | None = None
        for attempt in reversed(self.attempts):
            if not attempt.is_side:
                trainer = attempt
            elif trainer and _launched_together(attempt, trainer):
                self.generations[attempt] = self.generations[trainer]

    def _outlasting(self, histories: list[History]) -> int:
        """Of jobs that shared a folder at the same time, the one that ended last keeps it."""
        if not self.latest:
            return self.generation
        last = self.latest.points[-1].attempt
        ends = {history.points[-1].attempt: history.generation for history in histories}
        beside = (
            a for a in ends if a.closed > last.closed and self.has_clock and last.ran_while(a)
        )
        return ends[max(beside, key=lambda attempt: attempt.closed, default=last)]


def _launched_together(side: Attempt, trainer: Attempt) -> bool:
    if not side.curves and trainer.goes_on_with(side):
        return True
    began = side.first_segment.first_value_time + side.first_segment.clock_offset
    return trainer.opened - side.opened < limit.RANK_START_SPREAD and trainer.opened <= began
