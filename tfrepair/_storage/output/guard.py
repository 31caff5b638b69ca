"""The reasons to refuse an OUT on a local disk."""

import os
from collections.abc import Collection, Iterable

from tfrepair._base.errors import TfrepairError
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.base import OWN_PREFIX, relative
from tfrepair._storage.local import LocalStore
from tfrepair._storage.output import manifest


def _holds(outer: str, inner: str) -> bool:
    return os.path.join(inner, "").startswith(os.path.join(outer, ""))


def refuse_overlap(out: str, inputs: Iterable[str], gets_event_files: bool) -> None:
    real_out = os.path.realpath(out)
    for path in inputs:
        real = os.path.realpath(path)
        if os.path.exists(real) and _holds(real_out, real):
            verb = "is" if real == real_out else "holds"
            raise TfrepairError(f"{out}: the output folder {verb} the input {path}; choose another")
        if gets_event_files and os.path.isdir(real) and _holds(real, real_out):
            raise TfrepairError(
                f"{out}: it lies inside {path}, so TensorBoard would load both; choose another"
            )


def refuse_links_into(out: str, locations: Iterable[str]) -> None:
    """Input can reach into OUT through symbolic links, and overwriting would then destroy it."""
    real_out = os.path.realpath(out)
    for location in locations:
        if _holds(real_out, os.path.realpath(location)):
            raise TfrepairError(f"{out}: the input {location} is a link into it; choose another")


def replaceable_files(out: str, overwrite: bool) -> set[str]:
    """What an earlier command left in OUT, which exists."""
    if not os.path.isdir(out):
        raise TfrepairError(f"{out}: the output must be a folder, and this is not one")
    present = [name for name in os.listdir(out) if not name.startswith(OWN_PREFIX)]
    if present and not overwrite:
        raise TfrepairError(f"{out}: it is not empty; choose another folder, or add --overwrite")
    location = os.path.join(out, manifest.NAME)
    listed: set[str] = set()
    if os.path.lexists(location):
        with open(location, "rb") as file:
            listed = manifest.decode(file.read(), location)
    for folder in LocalStore().walk(out, lambda _, name: is_event_file(name)):
        refuse_foreign(out, (relative(folder.name, entry.name) for entry in folder.entries), listed)
    return listed


def refuse_foreign(out: str, present: Iterable[str], listed: Collection[str]) -> None:
    for name in present:
        if name not in listed:
            raise TfrepairError(
                f"{out}: it holds {name}, which tfrepair did not write and will not replace; "
                "move that away, or choose another folder"
            )
