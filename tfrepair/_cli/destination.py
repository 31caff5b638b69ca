"""What `repair` and `edit` share: the choice between -o and --in-place, and how the latter ends."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from tfrepair._base.words import byte_size, counted
from tfrepair._cli.terminal import paint
from tfrepair._engine.in_place.choice import check_choice as check_choice

if TYPE_CHECKING:
    from tfrepair._engine.in_place.change import Changed

InPlace = Annotated[
    bool,
    typer.Option("--in-place", help="Replace the files, and keep the originals for `undo`."),
]


def how_to_undo(path: str, changed: "Changed") -> str:
    command = paint(f"tfrepair undo {shlex.quote(path)}", bold=True)
    kept = f"{counted(changed.files, 'original file')} ({byte_size(changed.kept_bytes)})"
    return f"Kept {kept}. Restore with `{command}`, or add --discard to free the space."
