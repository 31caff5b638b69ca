from typing import Annotated

import typer

from tfrepair._check import check
from tfrepair._cli import shared, summary
from tfrepair._cli.terminal import FOUND_PROBLEMS, SOME_FAILED, progress_bar, show, show_json
from tfrepair._options import one_of
from tfrepair._words import counted


def command(
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH...", help="Log directories or event files.")
    ],
    format: shared.Format = "text",
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    purge: shared.Purge = None,
    rerun: shared.Rerun = "split",
    run: shared.Runs = None,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    verbose: shared.Verbose = False,
    purge_orphaned_data: shared.PurgeOrphanedData = None,
) -> None:
    """Report what is wrong, and change nothing."""
    format = one_of("--format", format, ("text", "json"))
    reading = shared.reading(purge, rerun, run, jobs, scheduler, purge_orphaned_data)
    with progress_bar("Checking") as progress:
        report = check(paths, progress=progress, **reading)
    if format == "json":
        show_json(report.to_dict())
    else:
        records = counted(sum(run.records for run in report.runs), "record")
        total = f"Checked {counted(len(report.runs), 'run')}, {records}"
        lines = [*summary.describe_runs(report, verbose)]
        show("\n".join([*lines, f"{total}: {summary.severity_counts(report)}."]))
    if any(finding.id == "run-failed" for finding in report.findings):
        raise typer.Exit(SOME_FAILED)
    failing = ("error", "warning") if strict else ("error",)
    raise typer.Exit(FOUND_PROBLEMS if any(f.severity in failing for f in report.findings) else 0)
