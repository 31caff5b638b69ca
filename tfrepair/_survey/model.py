"""What a survey finds. The fields are those of `inspect --format json`."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tfrepair._base.report import Report, RunReport


class TagSurvey(NamedTuple):
    tag: str
    kind: str
    points: int  # that survive in this run, as for the steps and values below
    orphaned_points: int
    moved_points: int  # that go to an `attempt-N`
    bytes: int  # on disk, for all three
    first_step: int | None
    last_step: int | None
    min: float | None
    max: float | None
    last: float | None
    sparkline: list[float | None]


class AttemptSurvey(NamedTuple):
    host: str
    files: list[str]
    start_time: float | None
    end_time: float | None
    points: int  # all that it logged
    orphaned_points: int
    moved_to: str | None
    tag: str | None  # the curve whose steps follow
    first_step: int | None
    last_step: int | None
    last_kept_step: int | None


class Share(NamedTuple):
    """What one kind of data takes up on disk."""

    tags: int = 0
    points: int = 0
    bytes: int = 0


class RunSurvey(NamedTuple):
    report: RunReport
    kinds: dict[str, Share]
    attempts: list[AttemptSurvey]
    tags: list[TagSurvey]
    curves: list[dict[str, Any]]  # for the page alone

    @property
    def bytes(self) -> int:
        return sum(share.bytes for share in self.kinds.values())


class Survey(NamedTuple):
    report: Report
    runs: list[RunSurvey]  # one for each of the report's

    @property
    def kinds(self) -> dict[str, Share]:
        return add_shares(item for run in self.runs for item in run.kinds.items())

    def to_dict(self) -> dict[str, Any]:
        """The report of `check`, with the survey's fields added."""
        result = self.report.to_dict()
        for entry, run in zip(result["runs"], self.runs, strict=True):
            entry["bytes"] = run.bytes
            entry["kinds"] = _as_dicts(run.kinds)
            entry["attempts"] = [attempt._asdict() for attempt in run.attempts]
            entry["tags"] = [tag._asdict() for tag in run.tags]
        size = sum(run.bytes for run in self.runs)
        return {**result, "bytes": size, "kinds": _as_dicts(self.kinds)}


def add_shares(shares: Iterable[tuple[str, Share]]) -> dict[str, Share]:
    """The total of each kind that takes any room, largest first."""
    totals: dict[str, Share] = {}
    for kind, share in shares:
        if share.bytes:
            tags, points, size = totals.get(kind, (0, 0, 0))
            totals[kind] = Share(tags + share.tags, points + share.points, size + share.bytes)
    return dict(sorted(totals.items(), key=lambda item: -item[1].bytes))


def _as_dicts(kinds: Mapping[str, Share]) -> dict[str, dict[str, int]]:
    return {kind: share._asdict() for kind, share in kinds.items()}
