"""The plan for a run: what survives, where it goes, and the findings that say why."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from tfrepair._base.options import Options
from tfrepair._base.progress import Advance
from tfrepair._base.report import Finding, RunReport, finding
from tfrepair._base.words import counted, quoted
from tfrepair._format.file_names import writer_of
from tfrepair._format.kinds import spell
from tfrepair._format.rewrite import version_record
from tfrepair._history.cuts.auto import purge_auto
from tfrepair._history.cuts.classic import purge_at_starts, purge_by_steps
from tfrepair._history.cuts.state import Orphans, RunState
from tfrepair._history.index.scan import FileScan, TallyBudget
from tfrepair._history.index.segments import Segment
from tfrepair._history.plan import loader_fixes, overlaps
from tfrepair._history.plan.metadata import LoggedMetadata, carry_metadata
from tfrepair._history.plan.stream import OutputFile, OutputRun
from tfrepair._history.restarts.attempts import find_attempts
from tfrepair._storage.base import relative
from tfrepair._storage.runs import Run


class RunPlan(NamedTuple):
    run: Run
    outputs: list[OutputRun]  # the run itself comes last, after any that were split off
    report: RunReport
    findings: list[Finding]
    state: RunState  # the evidence: scans, segments, attempts and orphans


def scan_run(run: Run, threads: int = 1, advance: Advance | None = None) -> list[FileScan]:
    budget = TallyBudget()
    scans = [FileScan(file) for file in run.files]
    for scan in scans:
        scan.read(budget, threads, advance)
    return scans


def purge_family(
    family: Sequence[tuple[Run, Sequence[FileScan]]], options: Options
) -> list[RunState]:
    """Purge runs that one process wrote together. Scans are left as they are, and can be reused."""
    states = [RunState(run, scans) for run, scans in family]
    if options.purge == "auto":
        purge_auto(states, options.rerun)
        return states
    for state in states:
        if len(state.segments) > 1:
            state.attempts, _ = find_attempts(state.segments)
            state.sort()
        segments = [
            segment for file in loader_fixes.files_of(state.segments) for segment in file.segments
        ]
        if options.purge == "start":
            purge_at_starts(state, segments)
        elif options.purge == "steps":
            purge_by_steps(state, segments)
    return states


def plan_run(state: RunState, options: Options) -> RunPlan:
    """Lay out what survives of a run that `purge_family` has purged."""
    run = state.run
    findings = [*run.findings, *_about_files(state)]
    findings += (_about_cut(state, orphans) for orphans in state.orphans)
    homes = _homes(state, options.rerun)
    findings += _about_reruns(state, homes, options.rerun)
    by_home: dict[str, list[Segment]] = {name: [] for name in (*homes.values(), run.name)}
    for segment in state.segments:
        by_home[homes.get(segment.generation, run.name)].append(segment)

    lost_bytes = sum(scan.damage.lost_bytes for scan in state.scans)
    is_cut = bool(state.orphans or homes)
    outputs = [
        OutputRun(name, loader_fixes.files_of(segments), "run" if name == run.name else "attempt")
        for name, segments in by_home.items()
    ]
    metadata = LoggedMetadata(state.segments)
    for output in outputs:
        misordered = list(
            loader_fixes.order_files(output.files, run.name, is_cut or bool(run.joined))
        )
        findings += misordered
        for file in output.files:
            findings += loader_fixes.settle_version(file, run.name)
        findings += loader_fixes.drop_harmful_starts(output.files, run.name)
        for file in output.files:
            findings += loader_fixes.respell_tags(file, run.name)
        if is_cut or lost_bytes or misordered:
            carry_metadata(output.files, metadata)
        findings += overlaps.kept_overlaps(state, output, options.purge)
        findings += overlaps.step_gaps(state, output)
        findings += overlaps.non_finite_values(state, output)
    if not state.segments:
        outputs[-1].files.extend(_placeholder(state))

    report = RunReport(
        run.path,
        run.name,
        len(run.files),
        sum(scan.records for scan in state.scans),
        sum(sum(orphans.cut.points.values()) for orphans in state.orphans),
        lost_bytes,
        tuple(orphans.cut for orphans in state.orphans),
        tuple(relative(output.name, file.name) for output in outputs for file in output.files),
        run.joined,
    )
    return RunPlan(run, outputs, report, findings, state)


def _homes(state: RunState, rerun: str) -> dict[int, str]:
    """The child run that each earlier generation is split off to."""
    if rerun != "split" or not state.verdicts or not state.verdicts.reruns:
        return {}
    earlier = sorted({segment.generation for segment in state.segments} - {state.verdicts.current})
    free = (name for n in count(1) if (name := f"attempt-{n}") not in state.run.taken)
    return {generation: relative(state.run.name, next(free)) for generation in earlier}


def _placeholder(state: RunState) -> Iterator[OutputFile]:
    """Files with no records are left out, but the run must not vanish with them."""
    for scan in state.scans:
        if not scan.foreign:
            file = OutputFile(scan.file, [])
            file.header = version_record(writer_of(file.name).time % 10**10)
            yield file
            return


def _about_files(state: RunState) -> Iterator[Finding]:
    run = state.run.name
    for scan in state.scans:
        file = scan.file
        if scan.foreign:
            message = f"it is {scan.foreign}, not an event file; it is not rewritten or copied"
            yield finding(
                "not-an-event-file",
                message,
                path=file.path,
                run=run,
                file=file.name,
                offset=0,
                length=file.size,
            )
        elif scan.damage.lost_bytes:
            yield from scan.damage.findings(file, run)
        elif not scan.has_data and not file.name.endswith(".profile-empty"):
            message = "it holds no data: its job logged nothing, or was killed before a flush"
            yield finding("empty-file", message, path=file.path, run=run, file=file.name)


def _about_cut(state: RunState, orphans: Orphans) -> Finding:
    cut = orphans.cut
    points = sum(cut.points.values())
    return finding(
        "orphaned-steps",
        f"{counted(points, 'orphaned point')}: {cut.reason}; repair removes them",
        path=orphans.spans[0].block.file.path,
        run=state.run.name,
        file=cut.file,
        offset=cut.offset,
        tag=next(iter(cut.points)) if len(cut.points) == 1 else None,
        count=points,
    )


def _about_reruns(state: RunState, homes: dict[int, str], rerun: str) -> Iterator[Finding]:
    verdicts = state.verdicts
    if not verdicts:
        return
    for attempt, tag, ends in verdicts.reruns:
        file, step = attempt.ranks[0][0].file, attempt.curves[tag].first
        # After a false start, the job went back to the history that the rerun had replaced.
        false_start = ends == verdicts.current
        what = "this false start" if false_start else "the earlier history"
        home = homes.get(verdicts.generations[attempt] if false_start else ends, "")
        cure = {
            "split": f"repair moves {what} to the run {quoted(home)}",
            "drop": f"repair drops {what}, as --rerun drop asks",
            "keep": "both histories stay in this run, as --rerun keep asks",
        }[rerun]
        yield finding(
            "rerun",
            f"the job started over: {quoted(spell(tag))} begins again at step {step:,}; {cure}",
            path=file.path,
            run=state.run.name,
            file=file.name,
            tag=spell(tag),
            severity="warning" if rerun == "keep" else None,
        )
