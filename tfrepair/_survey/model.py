"""What a survey finds. The fields are those of `inspect --format json`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tfrepair._base import notebook
from tfrepair._base.report import Report, RunReport
from tfrepair._base.words import byte_size, counted
from tfrepair._storage.places import run_location
from tfrepair._survey.waste import WASTE_HEADINGS, Waste, waste_caveats, waste_cells


@dataclass(frozen=True)
class TagSurvey:
    """The values of one kind under one tag."""

    tag: str
    kind: str
    points: int  # that survive in this run, as for the steps and values below
    orphaned_points: int  # that cuts take
    dropped_points: int  # those of them that are not set aside
    moved_points: int  # that go to an `attempt-N`
    bytes: int  # on disk, for all of them
    first_step: int | None
    last_step: int | None
    min: float | None
    max: float | None
    last: float | None
    sparkline: tuple[float | None, ...]

    @property
    def set_aside_points(self) -> int:
        return self.orphaned_points - self.dropped_points + self.moved_points


@dataclass(frozen=True)
class AttemptSurvey:
    """One launch of a job, or a side process such as an evaluation."""

    host: str
    files: tuple[str, ...]
    start_time: float | None
    end_time: float | None
    side: bool
    points: int  # all that it logged
    orphaned_points: int
    dropped_points: int
    cuts: tuple[int, ...]  # indices into its run's
    moved_to: str | None
    tag: str | None  # the curve whose steps follow
    first_step: int | None
    last_step: int | None
    last_kept_step: int | None


@dataclass(frozen=True)
class Share:
    """What one kind of data takes up on disk."""

    tags: int = 0
    points: int = 0
    bytes: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class RunSurvey(RunReport):
    """One run of the input: its report, attempts and tags, and what restarts cost it."""

    kinds: Mapping[str, Share]
    attempts: tuple[AttemptSurvey, ...]
    tags: tuple[TagSurvey, ...]
    waste: Waste
    job: str  # the run whose waste stands for this one's in the total; mostly itself

    @property
    def bytes(self) -> int:
        return sum(share.bytes for share in self.kinds.values())

    def __repr__(self) -> str:
        sizes = counted(len(self.attempts), "attempt"), counted(len(self.tags), "tag")
        return f"<RunSurvey {self.name!r}: {', '.join(sizes)}, {byte_size(self.bytes)}>"


@dataclass(frozen=True, kw_only=True, repr=False)
class Survey(Report):
    """What `inspect` found: the report of `check`, with more about each run."""

    runs: tuple[RunSurvey, ...]
    waste: Waste  # of all jobs

    @property
    def kinds(self) -> Mapping[str, Share]:
        return add_shares(item for run in self.runs for item in run.kinds.items())

    @property
    def bytes(self) -> int:
        return sum(run.bytes for run in self.runs)

    def to_dict(self) -> dict[str, Any]:
        """The survey as `--format json` prints it."""
        result = outline_as_dict(self)
        for entry, run in zip(result["runs"], self.runs, strict=True):
            entry["tags"] = [{**vars(tag), "sparkline": list(tag.sparkline)} for tag in run.tags]
        return result

    def __repr__(self) -> str:
        lost = f"{counted(self.waste.steps, 'step')} thrown away"
        headline = notebook.headline(len(self.runs), (found.severity for found in self.findings))
        return f"<Survey: {headline}; {byte_size(self.bytes)}; {lost}>"

    def _repr_html_(self) -> str:
        names = run_names(self)
        rows = [
            [names[run.path, run.name], byte_size(run.bytes), *waste_cells(run.waste)]
            for run in costliest_first(self.runs)
        ]
        if len(rows) > 1:
            rows.insert(0, ["All jobs", byte_size(self.bytes), *waste_cells(self.waste)])
        table = notebook.table(["Run", "Size", *WASTE_HEADINGS], rows)
        caveats = notebook.paragraph(" ".join(waste_caveats(self.waste, self.findings)))
        return notebook.report_html(Report.to_dict(self), table + caveats)


def run_names(survey: Survey) -> dict[tuple[str, str], str]:
    """What to call each run, by its path and name. The path shows only where it is needed."""
    has_several_paths = len({run.path for run in survey.runs}) > 1
    return {
        (run.path, run.name): (
            run_location(run.path, run.name) if has_several_paths or run.name == "." else run.name
        )
        for run in survey.runs
    }


def costliest_first(runs: Iterable[RunSurvey]) -> list[RunSurvey]:
    return sorted(runs, key=lambda run: (-(run.waste.seconds or 0), -run.waste.steps))


def outline_as_dict(survey: Survey) -> dict[str, Any]:
    """All of `Survey.to_dict` but the tags, which are most of it."""
    result = Report.to_dict(survey)
    for entry, run in zip(result["runs"], survey.runs, strict=True):
        entry.pop("tags", None)
        entry.update(
            bytes=run.bytes,
            kinds=_as_dicts(run.kinds),
            attempts=[
                {**vars(attempt), "files": list(attempt.files), "cuts": list(attempt.cuts)}
                for attempt in run.attempts
            ],
            waste=run.waste.to_dict(),
            job=run.job,
        )
    kinds, waste = _as_dicts(survey.kinds), survey.waste.to_dict()
    return {**result, "bytes": survey.bytes, "kinds": kinds, "waste": waste}


def add_shares(shares: Iterable[tuple[str, Share]]) -> dict[str, Share]:
    """The total of each kind that takes any room, largest first."""
    totals: dict[str, tuple[int, int, int]] = {}
    for kind, share in shares:
        if share.bytes:
            tags, points, size = totals.get(kind, (0, 0, 0))
            totals[kind] = tags + share.tags, points + share.points, size + share.bytes
    return {kind: Share(*totals[kind]) for kind in sorted(totals, key=lambda k: -totals[k][2])}


def _as_dicts(kinds: Mapping[str, Share]) -> dict[str, dict[str, int]]:
    return {kind: dict(vars(share)) for kind, share in kinds.items()}
