"""The list of what tfrepair wrote to OUT, which is all that `--overwrite` may replace."""

import json
import os
from collections.abc import Iterable

from tfrepair._base.errors import TfrepairError
from tfrepair._base.locales import as_unicode

NAME = ".tfrepair-manifest.json"
VERSION = 1


def encode(files: Iterable[str]) -> bytes:
    names = sorted(set(map(as_unicode, files)))
    return json.dumps({"version": VERSION, "files": names}, indent=1).encode() + b"\n"


def decode(data: bytes, location: str) -> set[str]:
    try:
        manifest = json.loads(data)
        version, files = manifest["version"], manifest["files"]
        if version > VERSION:
            raise TfrepairError(f"{location}: a newer tfrepair wrote it; upgrade to overwrite")
        if isinstance(files, list) and all(map(is_inside, files)):
            return set(files)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise TfrepairError(f"{location}: the manifest is damaged; choose another output folder")


def is_inside(name: str) -> bool:
    """Whether a relative name stays inside the folder that it is relative to."""
    if os.sep != "/" and (os.sep in name or os.path.splitdrive(name)[0]):
        return False
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def folders_of(names: Iterable[str]) -> set[str]:
    """Every folder on the way to these relative names."""
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    return folders
