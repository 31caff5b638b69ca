from collections.abc import Iterator
from typing import Annotated

import typer

from tfrepair._base.options import one_of, options
from tfrepair._base.words import counted, some_of
from tfrepair._cli import shared
from tfrepair._cli.edit import Stitch, describe_input
from tfrepair._cli.reading import Reading, with_reading
from tfrepair._cli.terminal import finish, paint, progress_bar, say, show, show_json
from tfrepair._commands.edit.merge import Manner, Merged, merge_runs
from tfrepair._storage.urls import shown


@with_reading()
def command(
    reading: Reading,
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="The runs to join, or one folder that holds them."),
    ],
    out: shared.Out = None,
    stitch: Stitch = False,
    fold: Annotated[
        bool,
        typer.Option("--fold", help="Make the child runs of add_scalars tags of their parent."),
    ] = False,
    keep_orphans: shared.KeepOrphans = False,
    html: shared.Html = None,
    dry_run: shared.DryRun = False,
    overwrite: shared.Overwrite = False,
    format: shared.Format = "text",
    strict: shared.Strict = False,
    verbose: shared.Verbose = False,
) -> None:
    """Join several runs into one, as attempts of one job."""
    format = one_of("--format", format, ("text", "json"))
    chosen = options(**reading)._replace(keep_orphans=keep_orphans)
    out = None if dry_run else shared.needs_out(out)
    manner = Manner(stitch, fold, html)
    with progress_bar("Reading" if dry_run else "Merging") as progress:
        merged = merge_runs(paths, out, manner, chosen, overwrite=overwrite, progress=progress)
    result = merged.result
    if html is not None:
        say(f"drew the logs before and after in {html}")
    for note in result.notes:
        say(note)
    if format == "json":
        show_json({**result.report.to_dict(), "merged": merged.members})
    else:
        show(
            "\n".join(
                [*describe_input(result, verbose), *_verdict(merged, out and shown(out), stitch)]
            )
        )
    finish(result.report, strict)


def _verdict(merged: Merged, out: str | None, stitch: bool) -> Iterator[str]:
    findings = merged.result.report.findings
    if not stitch and any(f.id == "rerun" and f.severity == "error" for f in findings):
        yield "If an attempt that starts over did go on from the one before, add --stitch."
    failed = {finding.run for finding in findings if finding.id == "run-failed"}
    done = {name: members for name, members in merged.members.items() if name not in failed}
    for name, members in done.items():
        if len(members) > 1:
            target = (out or "OUT") if name == "." else f"{(out or 'OUT').rstrip('/')}/{name}"
            yield f"  {paint(target, bold=True)} joins {paint(some_of(members))}"
    before, after = counted(sum(map(len, done.values())), "run"), f"{len(done):,}"
    if out is None:
        yield f"Dry run: {before} would become {after}. Nothing was written."
    elif done:
        yield f"Merged {before} into {after} in {paint(out, bold=True)}."
    else:
        yield "Nothing was written."
