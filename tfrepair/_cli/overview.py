"""A survey as text: each run's attempts and tags, and last of all what takes the room."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from typing import NamedTuple, TypeVar

from tfrepair._base.words import byte_size, counted
from tfrepair._cli.columns import Cell, Tinted, columns
from tfrepair._cli.summary import severity_counts
from tfrepair._cli.terminal import paint
from tfrepair._survey.model import AttemptSurvey, RunSurvey, Survey, TagSurvey

Item = TypeVar("Item")

_MAX_RUNS, _MAX_ATTEMPTS, _MAX_TAGS, _MAX_LARGEST = 8, 16, 20, 5
_MAX_NAME, _TIMELINE, _BAR = 44, 30, 20
_NUMBERS = {"#", "Took", "Tags", "Points", "Orphans", "Moved", "Steps", "Bytes", "Last", "Share"}


class _Glyphs(NamedTuple):
    levels: str
    kept: str
    orphaned: str
    moved: str
    blank: str


def _glyphs() -> _Glyphs:
    if (sys.stdout.encoding or "").lower().startswith("utf"):
        return _Glyphs("▁▂▃▄▅▆▇█", "━", "x", "~", "·")
    return _Glyphs("_.:-=+*#", "=", "x", "~", ".")


def describe(path: str, survey: Survey, verbose: bool) -> Iterator[str]:
    failed = {f.run: f.message for f in survey.report.findings if f.id == "run-failed"}
    runs = _largest(survey.runs, lambda run: run.bytes, _MAX_RUNS, verbose)
    for run in runs:
        report = run.report
        name = paint(path if report.name == "." else report.name, bold=True)
        if report.name in failed:
            yield f"{name}  {paint('failed', 'red')}: {paint(failed[report.name])}"
        else:
            size = f"{counted(report.files, 'file')}, {counted(report.records, 'record')}"
            yield f"{name}  ({size}, {byte_size(run.bytes)})"
            yield from _attempts(run.attempts, verbose)
            yield from _tags(run.tags, verbose)
        yield ""
    if hidden := len(survey.runs) - len(runs):
        yield f"... and {counted(hidden, 'smaller run')}; see them with --verbose or --run GLOB"
        yield ""
    yield from _totals(survey)


def _largest(
    items: Sequence[Item], size: Callable[[Item], int], most: int, verbose: bool
) -> list[Item]:
    """The largest items, in the order that they had."""
    ranked = sorted(range(len(items)), key=lambda index: -size(items[index]))
    return [items[index] for index in sorted(ranked[: None if verbose else most])]


def _attempts(attempts: Sequence[AttemptSurvey], verbose: bool) -> Iterator[str]:
    if not attempts:
        return
    steps = [s for a in attempts for s in (a.first_step, a.last_step) if s is not None]
    low, high = min(steps, default=0), max(steps, default=0)
    shown = _largest(list(enumerate(attempts, 1)), lambda a: a[1].points, _MAX_ATTEMPTS, verbose)
    several_hosts = len({attempt.host for attempt in attempts}) > 1
    rows: list[list[Cell]] = [
        [
            str(number),
            _moment(attempt.start_time),
            _duration(attempt),
            _shortened(attempt.host, verbose) if several_hosts or verbose else "",
            _timeline(attempt, low, high),
            _step_range(attempt.first_step, attempt.last_step),
            _outcome(attempt),
        ]
        for number, attempt in shown
    ]
    headings = ("#", "Started (UTC)", "Took", "Host", "Attempt", "Steps", "Outcome")
    yield from columns(headings, rows, _NUMBERS)
    yield from _the_rest(len(attempts) - len(shown), "shorter attempt")


def _the_rest(count: int, noun: str) -> Iterator[str]:
    if count:
        yield f"  ... and {counted(count, noun)}; see them with --verbose"


def _timeline(attempt: AttemptSurvey, low: int, high: int) -> Cell:
    glyphs = _glyphs()
    if attempt.first_step is None or attempt.last_step is None:
        return glyphs.blank * _TIMELINE

    def column(step: int) -> int:
        return min((step - low) * _TIMELINE // max(high - low, 1), _TIMELINE - 1)

    start, end = column(attempt.first_step), column(attempt.last_step) + 1
    cut = start if attempt.last_kept_step is None else column(attempt.last_kept_step) + 1
    if attempt.last_kept_step != attempt.last_step:
        cut = min(cut, end - 1)  # a cut shows, however short it is
    glyph, colour = (glyphs.moved, "magenta") if attempt.moved_to else (glyphs.kept, "blue")
    return [
        Tinted(glyphs.blank * start, "bright_black"),
        Tinted(glyph * (cut - start), colour),
        Tinted(glyphs.orphaned * (end - cut), "red"),
        Tinted(glyphs.blank * (_TIMELINE - end), "bright_black"),
    ]


def _outcome(attempt: AttemptSurvey) -> Cell:
    parts = []
    if attempt.orphaned_points:
        parts.append(Tinted(f"{attempt.orphaned_points:,} orphaned ", "red"))
    if attempt.moved_to:
        parts.append(Tinted(f"-> {attempt.moved_to.rpartition('/')[2]}", "magenta"))
    return parts or ("all kept" if attempt.points else "no data")


def _moment(seconds: float | None) -> str:
    if seconds is None:
        return ""
    try:
        return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError, OSError):  # some writers log milliseconds
        return f"{seconds:.4g}"


def _duration(attempt: AttemptSurvey) -> str:
    if attempt.start_time is None or attempt.end_time is None:
        return ""
    seconds = max(attempt.end_time - attempt.start_time, 0)
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.0f} s"


def _step_range(first: int | None, last: int | None) -> str:
    if first is None:
        return ""
    return f"{first:,}" if first == last else f"{first:,}..{last:,}"


def _shortened(name: str, verbose: bool = False) -> str:
    half = (_MAX_NAME - 3) // 2
    return name if verbose or len(name) <= _MAX_NAME else f"{name[:half]}...{name[-half:]}"


def _tags(tags: Sequence[TagSurvey], verbose: bool) -> Iterator[str]:
    if not tags:
        return
    shown = _largest(tags, lambda tag: tag.bytes, _MAX_TAGS, verbose)
    rows: list[list[Cell]] = [
        [
            _shortened(tag.tag, verbose),
            tag.kind,
            f"{tag.points:,}",
            [Tinted(f"{tag.orphaned_points:,}", "red")] if tag.orphaned_points else "",
            [Tinted(f"{tag.moved_points:,}", "magenta")] if tag.moved_points else "",
            _step_range(tag.first_step, tag.last_step),
            byte_size(tag.bytes),
            [Tinted(sparkline(tag.sparkline), "blue")],
            "" if tag.last is None else f"{tag.last:.4g}",
        ]
        for tag in sorted(shown, key=lambda tag: -tag.bytes)
    ]
    yield ""
    headings = ("Tag", "Kind", "Points", "Orphans", "Moved", "Steps", "Bytes", "Trend", "Last")
    yield from columns(headings, rows, _NUMBERS)
    yield from _the_rest(len(tags) - len(shown), "smaller tag")


def sparkline(means: Sequence[float | None]) -> str:
    """A `!` stands for a part with NaN or infinity in it."""
    levels = _glyphs().levels
    finite = [mean / 2 for mean in means if mean is not None]  # halved, so that no range overflows
    low, high = min(finite, default=0), max(finite, default=0)
    # Summing leaves the means of a constant curve a rounding error apart.
    spread = high - low if high - low > 1e-9 * abs(high) else float("inf")
    return "".join(
        "!" if mean is None else levels[round((mean / 2 - low) / spread * (len(levels) - 1))]
        for mean in means
    )


def _totals(survey: Survey) -> Iterator[str]:
    kinds = survey.kinds
    total = sum(share.bytes for share in kinds.values())

    def portion(size: int) -> list[Cell]:
        bar = Tinted(_glyphs().levels[-1] * round(_BAR * size / total), "blue")
        return [byte_size(size), f"{size / total:.0%}", [bar]]

    files = counted(sum(run.report.files for run in survey.runs), "file")
    title = paint(f"{byte_size(total)} in all", bold=True)
    yield f"{title}  ({counted(len(survey.runs), 'run')}, {files})"
    rows = [
        [kind, *(f"{n:,}" if n else "" for n in (share.tags, share.points)), *portion(share.bytes)]
        for kind, share in kinds.items()
    ]
    if rows:
        yield from columns(("Kind", "Tags", "Points", "Bytes", "Share", ""), rows, _NUMBERS)
    if len(survey.runs) > 1 and (largest := _largest_tags(survey.runs)):
        yield ""
        rows = [[_shortened(tag), kind, *portion(size)] for (tag, kind), size in largest]
        yield from columns(("Largest tags", "Kind", "Bytes", "Share", ""), rows, _NUMBERS)
    if survey.report.findings:
        yield ""
        yield f"Found {severity_counts(survey.report)}; `tfrepair check` has the details."


def _largest_tags(runs: Sequence[RunSurvey]) -> list[tuple[tuple[str, str], int]]:
    sizes: Counter[tuple[str, str]] = Counter()
    for run in runs:
        for tag in run.tags:
            sizes[tag.tag, tag.kind] += tag.bytes
    return sizes.most_common(_MAX_LARGEST)
