"""The sparse index of a file, and views of it that leave some values out.

A `Block` is a stretch of a file with a summary of what is in it. A `Span` is the part of a block
that went one way, kept or orphaned. Both read their bytes again only when they must.
"""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from functools import partial

from tfrepair._base.errors import TfrepairError
from tfrepair._format.batch import Batch, Form, Other, Rows, Tallies, add_up
from tfrepair._format.rewrite import edit_values
from tfrepair._format.scanner import ALL_ROWS, frame, payload_at, scan
from tfrepair._storage.base import StoredFile

_SMALL_MASK = 4096  # not worth the 0.1 ms that zlib takes to start


def changed_meanwhile(file: StoredFile) -> TfrepairError:
    return TfrepairError(f"{file.location}: it changed while being read; try again")


def _scan_once(records: bytes, max_rows: int) -> Batch:
    """Records from one block are one batch."""
    return scan(records, 0, len(records), 0, len(records), False, max_rows)


class Block:
    """Intact records, perhaps with gaps between. Rows count offsets as if there were no gaps."""

    __slots__ = ("batch", "file", "size", "start", "summed")

    def __init__(self, file: StoredFile, start: int, batch: Batch) -> None:
        self.file, self.start, self.batch = file, start, batch
        self.size = batch.size  # of the records alone
        self.summed = True
        if batch.packed_gaps:
            self.size -= sum(gap.size for gap in batch.gaps())
            self.batch = batch._replace(packed_rows=None)

    def forget_tallies(self) -> None:
        """Trade memory for a second read, if they are ever asked for again."""
        self.batch = self.batch._replace(tags=(), plugins=(), packed_tallies=b"", packed_rows=None)
        self.summed = False

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Where the records lie in the file, as start and end."""
        at = 0
        for gap in self.batch.gaps():
            if gap.offset > at:
                yield self.start + at, self.start + gap.offset
            at = gap.offset + gap.size
        if at < self.batch.size:
            yield self.start + at, self.start + self.batch.size

    def file_offset(self, offset: int) -> int:
        for start, end in self.ranges():
            if offset < end - start:
                return start + offset
            offset -= end - start
        raise IndexError(offset)

    def read(self) -> bytes:
        """Its records, as the first pass saw them. Raises TfrepairError if they are no more."""
        data = self.file.read(self.start, self.batch.size)
        if self.batch.packed_gaps:
            data = b"".join(data[a - self.start : b - self.start] for a, b in self.ranges())
        if not self.file.is_untouched():
            self.rescan(data, 0)
        return data

    def rescan(self, data: bytes, max_rows: int) -> Batch:
        """Scan the block's bytes again. That rechecks them, so no later damage gets a checksum."""
        batch = _scan_once(data, max_rows)
        if batch.packed_gaps or (batch.size, batch.digest) != (self.size, self.batch.digest):
            raise changed_meanwhile(self.file)
        return batch

    def tallies(self) -> Tallies:
        return (self.batch if self.summed else self.rescan(self.read(), 0)).tallies()

    def load(self) -> tuple[Rows, bytes | None]:
        """The rows, and the bytes too if they had to be read for that."""
        if self.batch.packed_rows is not None:
            return self.batch.rows(), None
        data = self.read()
        return self.rescan(data, ALL_ROWS).rows(), data


class Span:
    """Some of a block's values, with or without its other records."""

    __slots__ = ("_mask", "_summary", "block", "has_others", "hidden")

    def __init__(
        self,
        block: Block,
        hidden: frozenset[bytes] = frozenset(),
        has_others: bool = True,
        mask: bytes | None = None,
        summary: Batch | None = None,
    ) -> None:
        self.block = block
        self.hidden = hidden  # tags that are left out altogether
        self.has_others = has_others
        self._mask = mask  # packed; a byte for each row, 0 if it is left out
        self._summary = summary  # of the rows in the mask

    @property
    def is_whole(self) -> bool:
        return self._mask is None and self.has_others and not self.hidden

    @property
    def key(self) -> tuple[object, ...]:
        """Equal keys mean equal bytes."""
        return self.block, self.hidden, self.has_others, self._mask

    def tallies(self) -> Tallies:
        tallies = self._summary.tallies() if self._summary else self.block.tallies()
        if not self.hidden:
            return tallies
        return {tag: tally for tag, tally in tallies.items() if tag not in self.hidden}

    def others(self) -> dict[Form, Other]:
        return (self._summary or self.block.batch).others() if self.has_others else {}

    def mask(self, rows: Rows) -> bytes:
        """A byte for each of the block's rows: 1 if it is in this span."""
        mask = _unpack(self._mask) if self._mask else b"\1" * len(rows)
        if self.has_others and not self.hidden:
            return mask
        shown = [tag not in self.hidden for tag in rows.tags] + [self.has_others]
        return _both(mask, bytes(map(shown.__getitem__, rows.tag)))

    def read(self) -> bytes:
        """The span as valid records."""
        if self.is_whole:
            return self.block.read()
        if not self.others() and not self.tallies():
            return b""
        rows, data = self.block.load()
        return self._select(rows, data, self.mask(rows))

    def first_offset(self) -> int:
        """Where in the file the span's first record lies."""
        rows, _ = self.block.load()
        return self.block.file_offset(rows.offset[self.mask(rows).index(1)])

    def split_tags(self, tags: Collection[bytes]) -> tuple["Span", "Span"]:
        """Without reading anything, part the span into the rest and the values of `tags`."""
        present = self.tallies().keys()
        going = frozenset(tag for tag in present if tag in tags)
        block, mask, summary = self.block, self._mask, self._summary
        rest = Span(block, self.hidden | going, self.has_others, mask, summary)
        return rest, Span(block, self.hidden | (present - going), False, mask, summary)

    def split_forms(self, forms: Mapping[bytes, int]) -> tuple["Span", "Span"]:
        """Part the span into the rest and each tag's values of these forms, given as bits.

        It reads only if a tag has other forms here too.
        """
        hit = {tag: t.forms for tag, t in self.tallies().items() if t.forms & forms.get(tag, 0)}
        if not any(present & ~forms[tag] for tag, present in hit.items()):
            return self.split_tags(hit)

        def choose(rows: Rows, mask: bytes) -> bytes:
            bits = [forms.get(tag, 0) for tag in rows.tags] + [0]
            return bytes(
                bits[tag] >> form & 1 for tag, form in zip(rows.tag, rows.form, strict=True)
            )

        return self.split_rows(choose)

    def split_rows(self, choose: Callable[[Rows, bytes], bytes]) -> tuple["Span", "Span"]:
        """Part the span into the rest and the rows that `choose(rows, mask)` marks with 1."""
        rows, data = self.block.load()
        mask = self.mask(rows)
        going = _both(mask, choose(rows, mask))
        if 1 not in going:
            return self.split_tags(())
        rest = _both(mask, going.translate(_NOT))
        return self._of_rows(rows, data, rest), self._of_rows(rows, data, going)

    def _of_rows(self, rows: Rows, data: bytes | None, mask: bytes) -> "Span":
        records = self._select(rows, data, mask)
        summary = _scan_once(records, 0)
        return Span(self.block, mask=_pack(mask), summary=summary)

    def _select(self, rows: Rows, data: bytes | None, mask: bytes) -> bytes:
        if data is not None:
            return select(rows, mask, self.block.size, lambda start, end: data[start:end])
        with closing(self.block.file.open()) as reader:

            def read(start: int, end: int) -> bytes:
                records = reader.read(self.block.start + start, end - start)
                if _scan_once(records, 0).packed_gaps:
                    raise changed_meanwhile(self.block.file)
                return records

            selected = select(rows, mask, self.block.size, read)
        if self.block.file.is_untouched():
            return selected
        return self._select(rows, self.block.read(), mask)


_NOT = bytes([1, 0]) + bytes(254)


def _pack(mask: bytes) -> bytes:
    return zlib.compress(mask, 1) if len(mask) > _SMALL_MASK else mask


def _unpack(packed: bytes) -> bytes:
    return zlib.decompress(packed) if packed[0] > 1 else packed


def _both(a: bytes, b: bytes) -> bytes:
    return (int.from_bytes(a, "little") & int.from_bytes(b, "little")).to_bytes(len(a), "little")


def select(rows: Rows, mask: bytes, size: int, read: Callable[[int, int], bytes]) -> bytes:
    """The records of the rows that `mask` marks with 1, out of `size` checked bytes.

    A record is copied if all of its values stay, and rewritten if only some do.
    """
    offsets, count = rows.offset, len(rows)
    parts = []

    def offset_of(row: int) -> int:
        return offsets[row] if row < count else size

    def first_row_of(row: int) -> int:
        while 0 < row < count and offsets[row - 1] == offsets[row]:
            row -= 1
        return row

    row = mask.find(1)
    while row >= 0:
        first, left_out = first_row_of(row), mask.find(0, row)
        end = count if left_out < 0 else first_row_of(left_out)
        if first == row < end:
            parts.append(read(offsets[row], offset_of(end)))
        else:
            end = bisect_right(offsets, offsets[row], row)
            payload = payload_at(read(offsets[row], offset_of(end)), 0)
            parts.append(frame(edit_values(payload, partial(_if_marked, mask[first:end]))))
        row = mask.find(1, end)
    return b"".join(parts)


def _if_marked(marks: bytes, position: int, value: bytes) -> bytes | None:
    return value if marks[position] else None


def tally_spans(spans: Collection[Span]) -> Tallies:
    return add_up(span.tallies() for span in spans)
