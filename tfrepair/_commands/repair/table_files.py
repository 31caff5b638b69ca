"""Writes a repaired CSV log, and the files that were split off it, each whole or not at all."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._storage import urls
from tfrepair._storage.base import OWN_PREFIX
from tfrepair._storage.output.locks import no_interrupts
from tfrepair._storage.output.staging import sync_folder

Pieces = Iterable[tuple[int, bytes]]  # bytes, with the index of the name that they go to
_NOT_A_FILE = (
    "a CSV log is repaired into a file, such as clean.csv; for event files use `tfrepair import`"
)


def write_files(out: str, names: Sequence[str], pieces: Pieces, path: str, overwrite: bool) -> None:
    """`names` lie beside `out`. Its own comes last, so that it is never there without the rest."""
    if not out:
        raise TfrepairError(f"the output has an empty name; {_NOT_A_FILE}")
    try:
        if url := urls.parse(out):
            _upload(url, names, pieces, path, overwrite)
        else:
            _write(urls.local_path(out), names, pieces, urls.local_path(path), overwrite)
    except OSError as error:
        raise TfrepairError(explain(error, urls.shown(out))) from None


def _write(out: str, names: Sequence[str], pieces: Pieces, path: str, overwrite: bool) -> None:
    folder = os.path.dirname(out)
    targets = [os.path.join(folder, name) for name in names]
    for target in reversed(targets):
        exists = os.path.lexists(target)
        is_folder = os.path.isdir(target) or not os.path.basename(target)
        if exists and not is_folder and not os.path.isfile(target):
            raise TfrepairError(f"{target}: it is no regular file; choose another")
        is_input = exists and os.path.exists(path) and os.path.samefile(target, path)
        _refuse(target, is_folder, is_input, exists and not overwrite)
    os.makedirs(folder or ".", exist_ok=True)
    with TemporaryDirectory(prefix=OWN_PREFIX, dir=folder or ".") as staging:
        staged = _stage(staging, len(names), pieces)
        with no_interrupts():
            for name, target in zip(staged, targets, strict=True):
                os.replace(name, target)
    sync_folder(folder or ".")


def _upload(
    url: urls.Url, names: Sequence[str], pieces: Pieces, path: str, overwrite: bool
) -> None:
    from tfrepair._storage.client import MissingError
    from tfrepair._storage.remote import RemoteStore

    store = RemoteStore(url)
    _refuse(url.shown, is_folder=not names[-1], is_input=False, is_taken=False)
    targets = [store.join(store.split(url.shown)[0], name) for name in names]
    for target in reversed(targets):
        with suppress(MissingError):
            _refuse(target, store.is_folder(target), target == urls.shown(path), not overwrite)
    with TemporaryDirectory(prefix=OWN_PREFIX) as staging:
        for name, target in zip(_stage(staging, len(names), pieces), targets, strict=True):
            store.upload(name, target)


def _refuse(target: str, is_folder: bool, is_input: bool, is_taken: bool) -> None:
    if is_folder:
        raise TfrepairError(f"{target}: it is a folder, and {_NOT_A_FILE}")
    if is_input:
        raise TfrepairError(f"{target}: the output is the input; choose another")
    if is_taken:
        raise TfrepairError(f"{target}: it exists; choose another file, or add --overwrite")


def _stage(folder: str, count: int, pieces: Pieces) -> list[str]:
    staged = [os.path.join(folder, str(index)) for index in range(count)]
    for index, data in pieces:
        with open(staged[index], "ab") as file:
            file.write(data)
    for name in staged:
        with open(name, "ab") as file:
            os.fsync(file.fileno())
    return staged
