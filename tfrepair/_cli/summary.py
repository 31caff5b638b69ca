"""A report as text that a tired person can read: the worst runs first, and the verdict last."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tfrepair._base.report import ABOUT_CUTS, DAMAGE, Cut, Finding, Report, RunReport, junk_runs
from tfrepair._base.words import byte_size, counted, some_of
from tfrepair._cli.terminal import paint

_MAX_RUNS, _MAX_LINES, _MAX_TAGS = 15, 12, 6
_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_RANK = {"error": 0, "warning": 1, "info": 2}
_COUNTED_APART = ABOUT_CUTS | {"rerun"}
_MENDED = _COUNTED_APART | {
    "harmful-start",
    "file-order",
    "invalid-tag",
    "missing-version",
    "copied-file",
    "taking-turns",
}


def describe_runs(report: Report, verbose: bool, all_tags: bool = False) -> Iterator[str]:
    by_run: dict[tuple[str | None, str | None], list[Finding]] = {}
    known = {(run.path, run.name) for run in report.runs}
    # Files that were given together share a run, under the first one's path.
    loose = next((run.path for run in reversed(report.runs) if run.name == "."), None)
    for finding in report.findings:
        key = (finding.path, finding.run)
        by_run.setdefault(key if key in known else (loose, finding.run), []).append(finding)
    noted = [(run, found) for run in report.runs if (found := by_run.pop((run.path, run.name), []))]
    hidden = 0 if verbose else max(len(noted) - _MAX_RUNS, 0)
    if hidden:
        noted.sort(key=_worst_first)
    for run, findings in noted[: len(noted) - hidden]:
        yield from _describe_run(run, findings, verbose, all_tags or verbose)
        yield ""
    for findings in by_run.values():
        yield from (line for finding in findings for line in _describe_finding(finding, 1))
        yield ""
    if hidden:
        runs_by_id = Counter(id for _, found in noted[-hidden:] for id in {f.id: 0 for f in found})
        kinds = ", ".join(f"{id} in {count:,}" for id, count in runs_by_id.most_common())
        yield f"... and {counted(hidden, 'more run')} with findings ({kinds})."
        yield "See them with --verbose, --run GLOB or --format json."
        yield ""


def _worst_first(item: tuple[RunReport, list[Finding]]) -> tuple[bool, int, int, int]:
    run, findings = item
    failed = any(finding.id == "run-failed" for finding in findings)
    rank = min(_RANK[finding.severity] for finding in findings)
    return not failed, rank, -run.lost_bytes, -run.orphaned_points


def _describe_run(
    run: RunReport, findings: Sequence[Finding], verbose: bool, all_tags: bool
) -> Iterator[str]:
    name = run.path if run.name == "." else f"{run.path.rstrip('/')}/{run.name}"
    size = f"{counted(run.files, 'file')}, {counted(run.records, 'record')}"
    yield f"{paint(name, bold=True)}  ({size})"
    if run.joined:
        yield f"  joined from {paint(some_of(run.joined, len(run.joined) if verbose else 5))}"
    cuts = {(cut.file, cut.offset): cut for cut in run.cuts}
    groups: dict[object, list[Finding]] = {}
    for index, finding in enumerate(sorted(findings, key=lambda finding: _RANK[finding.severity])):
        alike = not verbose and finding.offset is None
        groups.setdefault((finding.id, finding.message) if alike else index, []).append(finding)
    shown = list(groups.values())[: None if verbose else _MAX_LINES]
    for group in shown:
        first = group[0]
        yield from _describe_finding(first, len(group))
        if first.id == "orphaned-steps" and (
            cut := cuts.get((first.file or "", first.offset or 0))
        ):
            yield f"           {_points_by_tag(cut, all_tags)}"
    if more := len(groups) - len(shown):
        yield f"  ... and {counted(more, 'more finding')}; see them with --verbose"


def _describe_finding(finding: Finding, times: int) -> Iterator[str]:
    severity = paint(f"{finding.severity:<8}", _COLOURS[finding.severity])
    yield f"  {severity} {paint(finding.id, bold=True)}: {paint(finding.message)}"
    if finding.file:
        place = f", line {finding.line:,}" if finding.line else ""
        if finding.offset is not None and not place:
            place = f", byte {finding.offset:,}"
        more = f" and {counted(times - 1, 'more file')}" if times > 1 else ""
        yield f"           in {paint(finding.file)}{place}{more}"


def _points_by_tag(cut: Cut, all_tags: bool) -> str:
    ranked = Counter(cut.points).most_common(None if all_tags else _MAX_TAGS)
    listed = ", ".join(f"{paint(tag)} {count:,}" for tag, count in ranked)
    more = len(cut.points) - len(ranked)
    return f"by tag: {listed}" + (f" and {counted(more, 'more tag')}" if more else "")


def severity_counts(report: Report) -> str:
    counts: Counter[str] = Counter(finding.severity for finding in report.findings)
    nouns = {"error": "error", "warning": "warning", "info": "note"}
    parts = [paint(counted(counts[s], nouns[s]), _COLOURS[s]) for s in nouns if s in counts]
    return ", ".join(parts) or paint("no findings", "green")


def runs_done(report: Report) -> int:
    failed = [(each.path, each.run) for each in report.findings if each.id == "run-failed"]
    return len(report.runs) - len(failed) - len(junk_runs(report).difference(failed))


def what_changed(report: Report) -> str:
    """What a repair did, or would do, and what it leaves to a person, in one line."""
    left = _what_remains(report)
    done = _what_was_mended(report) or ("nothing was repaired" if left else "nothing needed repair")
    return f"{done}; {left}" if left else done


def _what_was_mended(report: Report) -> str:
    cuts = [cut for run in report.runs for cut in run.cuts]
    dropped = sum(sum(cut.points.values()) for cut in cuts if not cut.moved_to)
    aside = sum(sum(cut.points.values()) for cut in cuts if cut.moved_to)
    lost = sum(run.lost_bytes for run in report.runs)
    folders = [len(run.joined) for run in report.runs if len(run.joined) > 1]
    ids = Counter(finding.id for finding in report.findings if _is_mended(finding))
    other = sum(count for id, count in ids.items() if id not in _COUNTED_APART)
    failed = sum(finding.id == "run-failed" for finding in report.findings)
    changes = [
        (sum(folders), f"{sum(folders):,} folders joined into {counted(len(folders), 'run')}"),
        (dropped, f"{counted(dropped, 'orphaned point')} dropped"),
        (aside, f"{counted(aside, 'point')} set aside"),
        (lost, f"{byte_size(lost)} of damage skipped"),
        (ids["rerun"], f"{counted(ids['rerun'], 'rerun')} set apart"),
        (other, f"{counted(other, 'other fault')} mended"),
        (failed, paint(f"{counted(failed, 'run')} failed", "red")),
    ]
    return ", ".join(text for count, text in changes if count)


def left_to_look_at(report: Report) -> list[Finding]:
    """The errors, and then the warnings, that no repair deals with."""
    with_bytes = {(run.path, run.name) for run in report.runs if run.lost_bytes}
    left = (
        finding
        for finding in report.findings
        if finding.severity != "info" and not _is_mended(finding) and finding.id != "run-failed"
        if not (finding.id in DAMAGE and (finding.path, finding.run) in with_bytes)
    )
    return sorted(left, key=lambda finding: _RANK[finding.severity])


def _what_remains(report: Report) -> str:
    left: Counter[str] = Counter(finding.severity for finding in left_to_look_at(report))
    notes = [
        f"{counted(left[kind], kind)} to look at" for kind in ("error", "warning") if left[kind]
    ]
    if any(finding.id == "resumed-elsewhere" for finding in report.findings):
        notes.append("some runs look like one job (see --join)")
    return ", ".join(notes)


def _is_mended(finding: Finding) -> bool:
    """Whether the output is free of it."""
    return finding.id in _MENDED and (finding.id, finding.severity) != ("rerun", "warning")
