"""Writes files in a staging folder, from which they are moved into OUT once they are whole."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._storage.base import StoredFile
from tfrepair._storage.output.base import Part
from tfrepair._storage.output.copying import write_parts
from tfrepair._storage.output.manifest import is_inside


class StagingSink(NamedTuple):
    folder: str
    out: str  # for messages

    @contextmanager
    def unit(self) -> Iterator["StagedUnit"]:
        if not os.path.isdir(self.folder):
            raise TfrepairError(f"{self.out}: this worker cannot see it; use a shared file system")
        unit = StagedUnit(self)
        try:
            yield unit
        except BaseException:
            for name in unit.names:
                with suppress(OSError):
                    os.unlink(self.disguised_path(name))
            raise

    def disguised_path(self, name: str) -> str:
        """TensorBoard loads any name with `tfevents` in it, even in a hidden folder."""
        folder, _, base = f"{self.folder}/{name}".rpartition("/")
        return f"{folder}/{base.replace('tfevents', 'tf~vents')}"

    def reveal(self, names: Iterable[str]) -> None:
        """Give staged files their true names, just before they are moved."""
        for name in names:
            if "tfevents" in name:
                os.replace(self.disguised_path(name), f"{self.folder}/{name}")


class StagedUnit:
    def __init__(self, sink: StagingSink) -> None:
        self._sink = sink
        self._folders = {sink.folder}
        self.names: list[str] = []

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        if not is_inside(name):
            raise TfrepairError(f"{self._sink.out}: the name {name!r} would lie outside it")
        path = self._sink.disguised_path(name)
        folder = path.rpartition("/")[0]
        self.names.append(name)
        try:
            if folder not in self._folders:
                os.makedirs(folder, exist_ok=True)
                self._folders.add(folder)
            with open(path, "w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise TfrepairError(explain(error, os.path.join(self._sink.out, name))) from None

    def write(self, name: str, data: bytes) -> None:
        with self.open(name) as file:
            file.write(data)

    def assemble(
        self, name: str, source: StoredFile, parts: Iterable[Part], threads: int = 1
    ) -> None:
        with self.open(name) as file:
            write_parts(file, source, parts, threads)


def sync_folder(folder: str) -> None:
    """Make the names in a folder survive a power cut."""
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # some network file systems
            raise
    finally:
        os.close(descriptor)
