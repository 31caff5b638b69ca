"""The choice between writing a copy and changing the logs in place."""

from tfrepair._base.errors import ArgumentError
from tfrepair._base.options import PathLike
from tfrepair._engine.inputs import is_imported
from tfrepair._storage.undo.tree import on_disk


def check_choice(path: str, out: PathLike | None, in_place: bool, dry_run: bool) -> None:
    if in_place and out is not None:
        raise ArgumentError("give either -o OUT or --in-place, not both")
    if in_place:
        refuse_elsewhere(path)
    elif out is None and not dry_run:
        raise ArgumentError("say where to write with -o OUT, or add --in-place")


def refuse_elsewhere(path: str) -> None:
    if is_imported(on_disk(path)):
        raise ArgumentError(f"{path}: --in-place works only on event files; use -o OUT")
