"""`undo`: restore what the last in-place change replaced, or give up the means to."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._storage.output.locks import no_interrupts
from tfrepair._storage.undo import record as records
from tfrepair._storage.undo import swap
from tfrepair._storage.undo.record import DONE, ORIGINAL, UNDO_FOLDER, Record
from tfrepair._storage.undo.tree import locked_folders
from tfrepair._storage.undo.writers import writers_of


class Undone(NamedTuple):
    records: list[Record]  # empty if an interrupted command was rolled back instead
    rescued: list[str]  # new files that hold what a job had appended
    earlier: int  # changes that can still be undone


class Discarded(NamedTuple):
    changes: int
    freed_bytes: int


def undo(path: str) -> Undone:
    """Undo the latest change to the runs under `path`, in all of them or in none."""
    with locked_folders(path) as folders:
        _done_in(folders)  # a newer format must be refused before anything is settled by our rules
        rolled_back = swap.settle(folders).rolled_back
        done = _done_in(folders)
        changes = {record.change for record in done}
        # Running a killed undo again must not go on to undo the change before.
        if rolled_back and max(rolled_back) > max(changes, default=0):
            return Undone([], [], len(changes))
        if not done:
            raise TfrepairError(_why_nothing(path))
        latest = [record for record in done if record.change == max(changes)]
        _refuse_unsafe(latest)
        with no_interrupts():
            return Undone(latest, _restore(latest), len(changes) - 1)


def discard(path: str) -> Discarded:
    """Delete every undo record under `path`. The logs stay as they are."""
    with locked_folders(path) as folders:
        swap.settle(folders)
        homes = sorted(
            (change, folder) for folder in folders for change in records.changes_in(folder)
        )
        freed = 0
        # Oldest first, so that what a crash leaves can still be undone in order.
        for change, folder in homes:
            home = Path(records.home_of(folder, change))
            statuses = [file.lstat() for file in home.glob(f"{ORIGINAL}*")]
            freed += sum(status.st_size for status in statuses if status.st_nlink == 1)
            (home / DONE).unlink(missing_ok=True)
            shutil.rmtree(home)
        swap.settle(folders)
        return Discarded(len({change for change, _ in homes}), freed)


def _done_in(folders: Sequence[str]) -> list[Record]:
    return [record for folder in folders for record in records.done_in(folder)]


def _why_nothing(path: str) -> str:
    above = os.path.dirname(os.path.abspath(path))
    hint = f" (there is one in {above})" if os.path.isdir(os.path.join(above, UNDO_FOLDER)) else ""
    return f"{path}: nothing to undo, since there is no undo record here or below{hint}"


def _refuse_unsafe(latest: Sequence[Record]) -> None:
    for record in latest:
        for index, name in enumerate(record.originals):
            if not os.path.lexists(slot := record.original_slot(index)):
                raise TfrepairError(f"{slot}: the original of {name} is gone; nothing was undone")
        swap.refuse_obstacles(record)
    written = (record.beside(file.name) for record in latest for file in record.written)
    for reason in writers_of(written).values():
        raise TfrepairError(reason)


def _restore(latest: Sequence[Record]) -> list[str]:
    try:
        for record in latest:
            swap.mark_unfinished(record, DONE)
        for record in latest:
            swap.swap_out(record)
        return [name for record in latest for name in swap.forget(record)]
    except (OSError, TfrepairError) as error:
        raise TfrepairError(
            f"{explain(error)}; no data is lost, but the undo is unfinished: run it again"
        ) from None
