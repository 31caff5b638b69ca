"""What `repair` and `edit` share: the choice between -o and --in-place, and how the latter ends."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from tfrepair._base.errors import TfrepairError
from tfrepair._base.words import byte_size, counted
from tfrepair._cli.terminal import paint

if TYPE_CHECKING:
    from tfrepair._engine.in_place.change import Changed

InPlace = Annotated[
    bool,
    typer.Option("--in-place", help="Replace the files, and keep the originals for `undo`."),
]


def check_choice(path: str, out: str | None, in_place: bool, dry_run: bool) -> None:
    if in_place and out is not None:
        raise TfrepairError("give either -o OUT or --in-place, not both")
    if in_place:
        from tfrepair._engine.in_place.change import refuse_elsewhere

        refuse_elsewhere(path)
    elif out is None and not dry_run:
        raise TfrepairError("say where to write with -o OUT, or add --in-place")


def how_to_undo(path: str, changed: "Changed") -> str:
    command = paint(f"tfrepair undo {shlex.quote(path)}", bold=True)
    kept = f"{counted(changed.files, 'original file')} ({byte_size(changed.kept_bytes)})"
    return f"Kept {kept}. Restore with `{command}`, or add --discard to free the space."
