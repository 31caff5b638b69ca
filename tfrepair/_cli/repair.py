from tfrepair._cli import shared, summary
from tfrepair._cli.terminal import finish, paint, progress_bar, show, show_json
from tfrepair._options import one_of
from tfrepair._repair import repair
from tfrepair._report import Report
from tfrepair._words import counted


def command(
    path: shared.Path,
    out: shared.Out = None,
    dry_run: shared.DryRun = False,
    overwrite: shared.Overwrite = False,
    format: shared.Format = "text",
    strict: shared.Strict = False,
    purge: shared.Purge = None,
    rerun: shared.Rerun = "split",
    run: shared.Runs = None,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    verbose: shared.Verbose = False,
    purge_orphaned_data: shared.PurgeOrphanedData = None,
) -> None:
    """Write a clean copy: orphans cut, damage skipped, reruns split off."""
    format = one_of("--format", format, ("text", "json"))
    reading = shared.reading(purge, rerun, run, jobs, scheduler, purge_orphaned_data)
    out = (out or "") if dry_run else shared.needs_out(out)
    with progress_bar("Reading" if dry_run else "Repairing") as progress:
        report = repair(
            path, out, overwrite=overwrite, dry_run=dry_run, progress=progress, **reading
        )
    if format == "json":
        show_json(report.to_dict())
    else:
        lines = summary.describe_runs(report, verbose, all_tags=dry_run)
        show("\n".join([*lines, _verdict(report, out, dry_run)]))
    finish(report, strict)


def _verdict(report: Report, out: str, dry_run: bool) -> str:
    changes = summary.what_changed(report)
    written = len(report.runs) - sum(finding.id == "run-failed" for finding in report.findings)
    if dry_run:
        return f"Dry run over {counted(len(report.runs), 'run')}: {changes}. Nothing was written."
    if not written:
        return f"Nothing was written: {changes}."
    return f"Wrote {counted(written, 'run')} to {paint(out, bold=True)}: {changes}."
