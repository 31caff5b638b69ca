"""Gives values new tags and steps as they are written. Every other byte of an event stays."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tfrepair._commands.edit.moves import Moves
from tfrepair._commands.edit.sparse import read_around
from tfrepair._history import OutputFile, Patch, Segment, Span

if TYPE_CHECKING:
    from tfrepair._commands.edit.steps import Mover


class Rewrite(NamedTuple):
    """What becomes of one segment."""

    names: dict[bytes, bytes]  # by the tag in the repaired history, which is always UTF-8
    moves: Moves | None = None


class EditedFile(OutputFile):
    """An output file whose segments may be rewritten, and which knows its size."""

    def __init__(self, file: OutputFile) -> None:
        super().__init__(file.source, file.segments)
        self.name, self.header = file.name, file.header
        self._rewrites: dict[Span, tuple[Segment, Rewrite]] = {}
        self._mover: Mover
        self._size: int | None = None

    def rewrite(self, segment: Segment, rewrite: Rewrite) -> None:
        for span in segment.spans:
            self._rewrites[span] = segment, rewrite
            self.patches.setdefault(span, Patch())  # which keeps it from being copied as it is

    def read(self, span: Span) -> bytes:
        segment, (names, moves) = self._rewrites.get(span, (None, Rewrite({})))
        block, patch = span.block, self.patches.get(span, Patch())
        if segment and moves:
            from tfrepair._commands.edit.steps import Mover

            if span is segment.spans[0]:
                self._mover = Mover(moves)
            rows, data = block.load()
            mask = span.mask(rows)
            records = block.rewrite(
                data or block.read(), mask, self._mover.steps(block, rows, mask)
            )
        else:
            records = read_around(span) or span.read()
        if any(patch):
            records = patch.apply(records)
        return block.rewrite(records, names=names) if names else records

    def parts(self) -> Iterator[bytes | tuple[int, int]]:
        size = 0
        for part in super().parts():
            size += len(part) if isinstance(part, bytes) else part[1] - part[0]
            yield part
        self._size = size

    def chunks(self) -> Iterator[bytes]:
        size = 0
        for chunk in super().chunks():
            size += len(chunk)
            yield chunk
        self._size = size

    def size(self) -> int:
        """Free once the file has been written; otherwise it is made, and thrown away."""
        if self._size is None:
            for _ in self.parts():
                pass
        return self._size or 0
