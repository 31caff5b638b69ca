"""Fills a file from parts. On Linux, copied bytes never pass through this process."""

import errno
import os
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import closing, suppress
from threading import Thread
from typing import BinaryIO

from tfrepair._storage.base import Reader, StoredFile
from tfrepair._storage.output.base import Part

_PIECE = 8 << 20
_MAX_THREADS = 4  # more only wait for the memory bus
_NO_KERNEL_COPY = (errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP)


def write_parts(
    file: BinaryIO, source: StoredFile, parts: Iterable[Part], threads: int = 1
) -> None:
    """More than one thread helps only if `file` is open for reading too."""
    with closing(source.open()) as reader:
        for part in parts:
            if isinstance(part, bytes):
                file.write(part)
                continue
            file.flush()
            copy = _Copy(reader, file, *part)
            if threads > 1 and len(copy.pending) > 2:
                copy.on_threads(min(threads, _MAX_THREADS))
            copy.by_writing()
            file.seek(copy.end + copy.shift)


class _Copy:
    """A range of the source, on its way to where `file` stands."""

    def __init__(self, reader: Reader, file: BinaryIO, start: int, end: int) -> None:
        self.reader, self.file, self.end = reader, file, end
        self.shift = file.tell() - start
        self.pending = deque(range(start, end, _PIECE))
        self.source = reader.fileno() if sys.platform == "linux" else None

    def on_threads(self, threads: int) -> None:
        """Writes to one file take turns, so all threads but one fill it through a mapping."""
        if self.source is None:
            return
        self.file.truncate(self.end + self.shift)
        helpers = [Thread(target=self._by_mapping) for _ in range(threads - 1)]
        try:
            for helper in helpers:
                helper.start()
            self.by_writing()
        except BaseException:
            self.pending.clear()
            raise
        finally:
            for helper in filter(Thread.is_alive, helpers):
                helper.join()

    def _next_piece(self) -> tuple[int, int] | None:
        with suppress(IndexError):
            start = self.pending.popleft()
            return start, min(start + _PIECE, self.end)
        return None

    def by_writing(self) -> None:
        while piece := self._next_piece():
            start, end = self._send(*piece), piece[1]
            if start < end:  # and if the source has shrunk, this is what says so
                self.file.seek(start + self.shift)
                self.file.write(self.reader.read(start, end - start))
                self.file.flush()

    def _send(self, start: int, end: int) -> int:
        """Copy as much as the kernel will, and return where it stopped."""
        if self.source is None:
            return start
        target = self.file.fileno()
        os.lseek(target, start + self.shift, os.SEEK_SET)
        try:
            while start < end and (sent := os.sendfile(target, self.source, start, end - start)):
                start += sent
        except OSError as error:
            if error.errno not in _NO_KERNEL_COPY:
                raise
        return start

    def _by_mapping(self) -> None:
        """Only the kernel touches the mapping, so a full disk is an error here and not SIGBUS.

        After any error the piece is left to `by_writing`, which reports the true cause.
        """
        import mmap

        assert self.source is not None
        while piece := self._next_piece():
            start, end = piece
            skip = (start + self.shift) % mmap.ALLOCATIONGRANULARITY
            page = start + self.shift - skip
            with (
                suppress(OSError, ValueError),
                mmap.mmap(self.file.fileno(), skip + end - start, offset=page) as mapped,
                memoryview(mapped)[skip:] as view,
            ):
                if os.preadv(self.source, [view], start) == end - start:
                    continue
            self.pending.append(start)
            return
