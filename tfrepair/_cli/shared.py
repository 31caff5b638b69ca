"""The options that several commands take."""

from typing import Annotated

import typer

from tfrepair._base.errors import TfrepairError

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
KeepOrphans = Annotated[
    bool, typer.Option("--keep-orphans", help="Put each orphaned tail in a child run, orphans-N.")
]
Html = Annotated[
    str | None,
    typer.Option("--html", metavar="FILE", help="Also draw each curve before and after."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Exit with 1 if damage was skipped.")]
Format = Annotated[str, typer.Option("--format", metavar="text|json", help="How to report.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show every run, finding and tag.")]


def needs_out(out: str | None) -> str:
    if out is None:
        raise TfrepairError("say where to write with -o OUT")
    return out
