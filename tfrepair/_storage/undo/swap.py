"""Moves files between runs and their undo records, so that a crash at any point can be settled.

A change marks all of its records unfinished, swaps the files of each, and then marks each done.
An undo marks all of them unfinished, swaps back, and then forgets each. So one rule settles both:
an unfinished record goes forward if another record of its change is done, and otherwise back.

Files only ever move by rename, never over another file, and every step can be repeated.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from os.path import lexists
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._format.file_names import writer_of
from tfrepair._format.rewrite import version_record
from tfrepair._storage.output.whole import sync_folder
from tfrepair._storage.runs import UNFINISHED
from tfrepair._storage.undo import record as records
from tfrepair._storage.undo.files import make_folder, new_file, remove_if_empty
from tfrepair._storage.undo.record import DONE, ORIGINAL, UNDO_FOLDER, Record


class Settled(NamedTuple):
    """The changes that had been left unfinished."""

    completed: set[int]
    rolled_back: set[int]


def mark_unfinished(record: Record, list_name: str) -> None:
    os.rename(record.inside(list_name), record.beside(UNFINISHED))
    _sync(record)


def mark_done(record: Record) -> None:
    os.rename(record.beside(UNFINISHED), record.inside(DONE))
    _sync(record)


def swap_in(record: Record) -> None:
    for index, name in enumerate(record.originals):
        if not lexists(record.original_slot(index)):
            os.rename(record.beside(name), record.original_slot(index))
    for folder in _children(record):
        make_folder(folder, like=record.folder)
    for index, file in enumerate(record.written):
        if lexists(record.written_slot(index)):
            _move(record.written_slot(index), record.beside(file.name))
    _sync(record)


def swap_out(record: Record) -> None:
    refuse_obstacles(record)
    for index in list(_in_their_places(record)):
        os.rename(record.beside(record.written[index].name), record.written_slot(index))
    for index, name in enumerate(record.originals):
        if lexists(record.original_slot(index)):
            _move(record.original_slot(index), record.beside(name))
    _sync(record)


def refuse_obstacles(record: Record) -> None:
    """Swapping back must not cost a file that someone else has put in the way."""
    ours = set()
    for index in _in_their_places(record):
        file = record.written[index]
        if not file.begins(record.beside(file.name)):
            raise _in_the_way(record.beside(file.name))
        ours.add(file.name)
    for index, name in enumerate(record.originals):
        if (
            name not in ours
            and lexists(record.original_slot(index))
            and lexists(record.beside(name))
        ):
            raise _in_the_way(record.beside(name))


def forget(record: Record) -> list[str]:
    """Drop a record that has been swapped out. Returns the files that hold what was appended."""
    rescued = list(_rescue_appended(record))
    os.unlink(record.beside(UNFINISHED))
    sync_folder(record.folder)
    _clear(record.folder, record.change)
    return rescued


def settle(folders: Sequence[str]) -> Settled:
    """Complete or roll back whatever is unfinished in these folders, which must be locked."""
    unfinished = [record for folder in folders if (record := records.unfinished_in(folder))]
    homes = [(folder, change) for folder in folders for change in records.changes_in(folder)]
    done = {change for folder, change in homes if _is_done(folder, change)}
    settled = Settled(set(), set())
    for record in unfinished:
        (swap_in if record.change in done else swap_out)(record)
    for record in unfinished:
        if record.change in done:
            mark_done(record)
            settled.completed.add(record.change)
        else:
            forget(record)
            settled.rolled_back.add(record.change)
    for folder, change in homes:
        if not _is_done(folder, change) and _clear(folder, change) and change not in done:
            settled.rolled_back.add(change)
    for folder in folders:
        if os.path.isdir(undo_folder := os.path.join(folder, UNDO_FOLDER)):
            remove_if_empty(undo_folder)
    return settled


def _is_done(folder: str, change: int) -> bool:
    return lexists(os.path.join(records.home_of(folder, change), DONE))


def _clear(folder: str, change: int) -> bool:
    """Remove a home that has no list. One that holds originals stays, even without a list."""
    home = records.home_of(folder, change)
    if not os.path.isdir(home) or any(name.startswith(ORIGINAL) for name in os.listdir(home)):
        return False
    shutil.rmtree(home)
    remove_if_empty(os.path.dirname(home))
    return True


def _in_their_places(record: Record) -> Iterator[int]:
    """The written files that are in the run. A name whose original is back holds that instead."""
    back = {name for i, name in enumerate(record.originals) if not lexists(record.original_slot(i))}
    for index, file in enumerate(record.written):
        is_out = not lexists(record.written_slot(index))
        if is_out and file.name not in back and lexists(record.beside(file.name)):
            yield index


def _rescue_appended(record: Record) -> Iterator[str]:
    """What a job appended to a written file becomes an event file of its own."""
    for index, file in enumerate(record.written):
        slot = record.written_slot(index)
        if not lexists(slot) or os.path.getsize(slot) == file.size:
            continue
        if _is_among(slot, map(record.beside, record.originals)):
            continue  # it was only renamed, so the original has grown with it
        target, draft = (
            record.beside(f"{file.name}.since-{record.change}"),
            record.inside("appended"),
        )
        if not lexists(target):
            with open(slot, "rb") as grown, new_file(draft, like=slot) as rest:
                rest.write(version_record(writer_of(file.name).time % 10**10))
                grown.seek(file.size)
                shutil.copyfileobj(grown, rest)
            os.rename(draft, target)
            _sync(record)
        yield target
    for folder in _children(record):
        remove_if_empty(folder)


def _is_among(path: str, others: Iterable[str]) -> bool:
    return any(os.path.exists(other) and os.path.samefile(path, other) for other in others)


def _move(slot: str, path: str) -> None:
    if lexists(path):
        raise _in_the_way(path)
    os.rename(slot, path)


def _in_the_way(path: str) -> TfrepairError:
    return TfrepairError(
        f"{path}: this is not the file that tfrepair left here, so it will not be replaced; "
        "move it out of the folder, and try again"
    )


def _children(record: Record) -> list[str]:
    """The folders of the child runs that the change makes."""
    names = {file.name.rpartition("/")[0] for file in record.written}
    return [record.beside(name) for name in sorted(names) if name]


def _sync(record: Record) -> None:
    for folder in (record.home, *filter(os.path.isdir, _children(record)), record.folder):
        sync_folder(folder)
