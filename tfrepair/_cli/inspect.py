from typing import Annotated

import typer

from tfrepair._base.options import one_of, options
from tfrepair._cli import shared
from tfrepair._cli.reading import Reading, with_reading
from tfrepair._cli.terminal import finish, progress_bar, say, show, show_json
from tfrepair._engine.inputs import open_runs
from tfrepair._storage.urls import shown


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
    """Show runs, attempts and tags, and what takes the room."""
    from tfrepair._cli.overview import describe
    from tfrepair._survey.page import draw_runs
    from tfrepair._survey.survey import survey

    format = one_of("--format", format, ("text", "json"))
    chosen = options(**reading)
    with progress_bar("Reading") as progress, open_runs(path, chosen, progress) as runs:
        if html is None:
            found = survey(runs, chosen, tags=tag or (), progress=progress)
        else:
            found = draw_runs(runs, chosen, html, tags=tag or (), progress=progress)
    if format == "json":
        show_json(found.to_dict())
    else:
        show("\n".join(describe(shown(path), found, verbose)))
    if tag and not any(surveyed.tags for surveyed in found.runs):
        say("warning: no tag matches --tag")
    if html is not None:
        say(f"wrote {html}")
    finish(found.report, strict)
