"""A log as lines of text, whichever way an editor or a spreadsheet saved it."""

import codecs
from collections.abc import Collection, Iterator
from contextlib import closing

import numpy as np

from tfrepair._base.errors import TfrepairError
from tfrepair._base.progress import Advance
from tfrepair._storage.base import StoredFile

MAX_LINE = 16 << 20  # characters
_HEAD, _CHUNK = 1 << 20, 1 << 17
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16, whose mark begins this one
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(head: bytes) -> tuple[bytes, str, str]:
    """The byte-order mark, the codec, and the handler that gives bad bytes back unchanged."""
    mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
    codec = _MARKS.get(mark, "utf-8")
    if not mark and len(head) >= 4 and (head[0] == head[2] == 0) != (head[1] == head[3] == 0):
        codec = "utf-16-le" if head[0] else "utf-16-be"
    elif not mark and not head[:-3].isascii() and head.decode(errors="ignore").isascii():
        codec = "cp1252"  # what Python and Excel write on Windows
    return mark, codec, "surrogateescape" if codec in ("utf-8", "cp1252") else "replace"


def decode(data: bytes) -> str:
    mark, codec, errors = encoding_of(data[:_HEAD])
    return data[len(mark) :].decode(codec, errors)


class TextFile:
    def __init__(self, file: StoredFile) -> None:
        self.file = file
        self.raw_head = file.read(0, min(file.size, _HEAD))
        self.mark, self.codec, self.errors = encoding_of(self.raw_head)
        self.head = decode(self.raw_head)
        # Any CR before an LF stays in its line, where `csv` and `json` ignore it.
        self.newline = "\r" if "\r" in self.head and "\n" not in self.head else "\n"

    def encode(self, text: str) -> bytes:
        return text.encode(self.codec, self.errors)

    def chunks(self, advance: Advance | None = None) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.codec)(self.errors)
        for _, data in self._bytes():
            yield decoder.decode(data)
            if advance:
                advance(len(data))
        yield decoder.decode(b"", final=True)

    def lines(self, advance: Advance | None = None) -> Iterator[tuple[list[str], bool]]:
        """Batches of lines without `newline`. Only the last is not marked as finished.

        That one holds the file's last line if it has no end, and is empty otherwise.
        """
        rest, count = "", 0
        for chunk in self.chunks(advance):
            *lines, rest = (rest + chunk).split(self.newline)
            count += len(lines)
            if len(rest) > MAX_LINE:
                raise TfrepairError(
                    f"{self.file.path}: line {count + 1:,} is over the limit of "
                    f"{MAX_LINE:,} characters"
                )
            if lines:
                yield lines, True
        yield [rest] if rest else [], False

    def offsets_of(self, lines: Collection[int]) -> dict[int, int]:
        """The byte at which each of these lines begins."""
        newline = self.encode(self.newline)
        unit = np.dtype(f"u{len(newline)}")
        wanted = sorted(set(lines) - {1}, reverse=True)
        offsets, line = {1: len(self.mark)}, 2
        for at, data in self._bytes():
            if not wanted:
                break
            units = np.frombuffer(data, unit, len(data) // unit.itemsize)
            ends = np.flatnonzero(units == np.frombuffer(newline, unit)) + 1
            while wanted and wanted[-1] < line + len(ends):
                offsets[wanted[-1]] = at + int(ends[wanted[-1] - line]) * unit.itemsize
                wanted.pop()
            line += len(ends)
        return offsets

    def _bytes(self) -> Iterator[tuple[int, bytes]]:
        with closing(self.file.open()) as reader:
            for at in range(len(self.mark), self.file.size, _CHUNK):
                yield at, reader.read(at, min(_CHUNK, self.file.size - at))
