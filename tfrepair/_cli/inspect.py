from typing import Annotated

import typer

from tfrepair._base.options import one_of
from tfrepair._cli import shared
from tfrepair._cli.reading import Reading, with_reading
from tfrepair._cli.terminal import finish, progress_bar, say, show, show_json


@with_reading()
def command(
    reading: Reading,
    path: shared.Path,
    html: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also draw each curve, before and after, in this page."),
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only these tags. May be repeated.")
    ] = None,
    format: shared.Format = "text",
    strict: shared.Strict = False,
    verbose: shared.Verbose = False,
) -> None:
    """Show runs, attempts and tags, what takes the room, and what restarts cost."""
    from tfrepair._cli.overview import describe
    from tfrepair._commands.inspect import inspect

    format = one_of("--format", format, ("text", "json"))
    with progress_bar("Reading") as progress:
        found = inspect(path, tag=tag, html=html, progress=progress, **reading)
    if format == "json":
        show_json(found.to_dict())
    else:
        show("\n".join(describe(found, verbose, each_tag=bool(tag))))
    if tag and not any(surveyed.tags for surveyed in found.runs):
        say("warning: no tag matches --tag")
    if html is not None:
        say(f"wrote {html}")
    finish(found, strict)
