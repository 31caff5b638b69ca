"""Sums up each run: its attempts, its tags, and what takes the room."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrepair._base.options import Options, matches_any
from tfrepair._base.progress import Progress
from tfrepair._base.workers import Work
from tfrepair._engine.outcome import report_of
from tfrepair._engine.pipeline import process
from tfrepair._format.batch import Form, Tallies, Tally, add_up
from tfrepair._format.kinds import is_timeless, kind_of, spell
from tfrepair._history import RunPlan, Segment, longest
from tfrepair._storage.runs import Run
from tfrepair._survey.curves import drawings, kept_samples, lines_of
from tfrepair._survey.model import AttemptSurvey, RunSurvey, Share, Survey, TagSurvey, add_shares
from tfrepair._survey.sampling import Sample

_EARLIEST_DATE = 946_684_800  # the year 2000
_UNTAGGED_KINDS = {
    Form.GRAPH: "graphs",
    Form.META_GRAPH: "graphs",
    Form.RUN_METADATA: "run_metadata",
    Form.LOG_MESSAGE: "log_messages",
}


def survey(
    runs: Sequence[Run],
    options: Options,
    *,
    tags: Sequence[str] = (),
    points_to_draw: int = 0,
    progress: Progress | None = None,
) -> Survey:
    """`tags` holds globs that choose the tags to list. The runs share `points_to_draw`."""
    selected = sum(options.selects(run.name) for run in runs)
    task = _SurveyRun(tuple(tags), -(-points_to_draw // max(selected, 1)))
    outcomes = process(runs, options, task, progress, passes=2)
    surveys = [outcome.value or RunSurvey(outcome.report, {}, [], [], []) for outcome in outcomes]
    return Survey(report_of(outcomes), surveys)


@dataclass(frozen=True)
class _SurveyRun:
    globs: tuple[str, ...]
    points_to_draw: int

    def __call__(self, plan: RunPlan, work: Work) -> RunSurvey:
        logged = add_up(segment.logged for segment in plan.state.segments)
        listed = {
            tag: tally
            for tag, tally in logged.items()
            if not self.globs or matches_any(spell(tag), self.globs)
        }
        scalars = {tag: tally for tag, tally in listed.items() if kind_of(tag, tally) == "scalars"}
        if self.points_to_draw:
            lines = lines_of(plan, scalars, self.points_to_draw, work)
            samples = {tag: own[0].sample for tag, own in lines.items() if own[0].fate == "kept"}
            curves = list(drawings(plan, lines))
        else:
            samples, curves = kept_samples(plan, scalars, work), []
        kept = plan.outputs[-1].tallies()
        moved = add_up(output.tallies() for output in plan.outputs[:-1])
        tags = [
            _tag(tag, tally, kept.get(tag), moved.get(tag), samples.get(tag))
            for tag, tally in listed.items()
        ]
        kinds = add_shares(_shares(plan, logged))
        return RunSurvey(plan.report, kinds, list(_attempts(plan, logged)), tags, curves)


def _tag(
    tag: bytes, logged: Tally, kept: Tally | None, moved: Tally | None, sample: Sample | None
) -> TagSurvey:
    points, moved_points = kept.points if kept else 0, moved.points if moved else 0
    values = sample.points["value"].tolist() if sample else []
    finite = list(filter(math.isfinite, values))
    return TagSurvey(
        tag=spell(tag),
        kind=kind_of(tag, logged),
        points=points,
        orphaned_points=logged.points - points - moved_points,
        moved_points=moved_points,
        bytes=logged.size,
        first_step=kept.low if kept else None,
        last_step=kept.high if kept else None,
        min=min(finite, default=None),
        max=max(finite, default=None),
        last=_if_finite(values[-1]) if values else None,
        sparkline=sample.trend if sample else [],
    )


def _if_finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _if_date(seconds: float) -> float | None:
    """Logs with no clock, such as imported tables, count their wall times from zero."""
    return seconds if _EARLIEST_DATE <= seconds < math.inf else None


def _shares(plan: RunPlan, logged: Tallies) -> Iterator[tuple[str, Share]]:
    """Every byte of the run is in exactly one of these."""
    for tag, tally in logged.items():
        yield kind_of(tag, tally), Share(1, tally.points, tally.size)
    for segment in plan.state.segments:
        for span in segment.spans:
            for form, other in span.block.batch.others().items():
                yield _UNTAGGED_KINDS.get(form, "bookkeeping"), Share(0, other.records, other.size)
    yield "damage", Share(bytes=plan.report.lost_bytes)
    beside = [*plan.run.sidecars, *(scan.file for scan in plan.state.scans if scan.foreign)]
    yield "other_files", Share(bytes=sum(file.size for file in beside))


def _attempts(plan: RunPlan, logged: Tallies) -> Iterator[AttemptSurvey]:
    state = plan.state
    groups = [attempt.segments for attempt in state.attempts] or [[s] for s in state.segments]
    homes = {
        segment: output.name
        for output in plan.outputs[:-1]
        for file in output.files
        for segment in file.segments
    }
    curves = _main_curves(logged)
    for segments in groups:
        yield _attempt(segments, curves, homes.get(segments[0]))


def _main_curves(tallies: Tallies) -> list[bytes]:
    """The tags that best show how far a job has got, best first."""
    tags = longest({tag: t for tag, t in tallies.items() if not is_timeless(tag, t)})
    # A counter that starts over, or Lightning's `epoch`, makes a poor axis.
    return sorted(tags, key=lambda tag: tallies[tag].backs + tallies[tag].repeats)


def _attempt(
    segments: Sequence[Segment], curves: Sequence[bytes], moved_to: str | None
) -> AttemptSurvey:
    logged = add_up(segment.logged for segment in segments)
    kept = add_up(segment.tallies for segment in segments)
    tag = next((tag for tag in curves if tag in logged), None)
    if tag is None:
        tag = next(iter(_main_curves(logged)), None)
    points = sum(tally.points for tally in logged.values())
    return AttemptSurvey(
        host=segments[0].writer.host,
        files=list(dict.fromkeys(segment.file.name for segment in segments)),
        start_time=_if_date(segments[0].opened),
        end_time=_if_date(max(segment.closed for segment in segments)),
        points=points,
        orphaned_points=points - sum(tally.points for tally in kept.values()),
        moved_to=moved_to,
        tag=None if tag is None else spell(tag),
        first_step=None if tag is None else logged[tag].low,
        last_step=None if tag is None else logged[tag].high,
        last_kept_step=kept[tag].high if tag is not None and tag in kept else None,
    )
