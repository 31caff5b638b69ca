"""The options that several commands take."""

from typing import Annotated, Any

import typer

from tfrepair._cli.old_flags import truth_of
from tfrepair._errors import TfrepairError

Path = Annotated[
    str,
    typer.Argument(metavar="PATH", help="A log directory or an event file.", show_default=False),
]
Out = Annotated[
    str | None, typer.Option("--out", "-o", metavar="OUT", help="The folder to write to.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what tfrepair wrote to OUT before.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done; write nothing.")]
Purge = Annotated[
    str | None,
    typer.Option(
        metavar="auto|start|steps|none",
        help="Which points count as orphans.  [default: auto]",
        show_default=False,
    ),
]
PurgeOrphanedData = Annotated[
    str | None, typer.Option("--purge_orphaned_data", metavar="BOOL", hidden=True)
]
Rerun = Annotated[
    str,
    typer.Option(
        metavar="split|keep|drop", help="What becomes of a history that a rerun replaced."
    ),
]
Runs = Annotated[
    list[str] | None,
    typer.Option("--run", metavar="GLOB", help="Only these runs. May be repeated."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Cores to use.  [default: all]"),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 if damage was skipped.")]
Format = Annotated[str, typer.Option("--format", metavar="text|json", help="How to report.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every run, finding and tag.")]


def reading(
    purge: str | None,
    rerun: str,
    run: list[str] | None,
    jobs: int | None,
    scheduler: str | None,
    purge_orphaned_data: str | None,
) -> dict[str, Any]:
    """The shared options as the library's keyword arguments."""
    purges = truth_of(purge_orphaned_data or "true")
    if purges is None:
        raise TfrepairError(f"--purge_orphaned_data is True or False, not {purge_orphaned_data!r}")
    purge = purge if purges else "none"
    return {
        "purge": purge or "auto",
        "rerun": rerun,
        "run": run,
        "jobs": jobs,
        "scheduler": scheduler,
    }


def needs_out(out: str | None) -> str:
    if out is None:
        raise TfrepairError("say where to write with -o OUT")
    return out
