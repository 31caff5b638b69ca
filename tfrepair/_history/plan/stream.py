"""The surviving data of a run, which every command reads in the same form."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfrepair._format.batch import Tallies, add_up
from tfrepair._format.kinds import spell
from tfrepair._format.rewrite import edit_values, with_tag
from tfrepair._format.scanner import frame, payload_at, scan_whole
from tfrepair._history.cuts.state import Role
from tfrepair._history.index.blocks import Span
from tfrepair._history.index.segments import Segment
from tfrepair._storage.base import StoredFile


class Patch(NamedTuple):
    """Changes to the values of one span."""

    respell: frozenset[bytes] = frozenset()  # tags that are not UTF-8
    metadata: Mapping[bytes, bytes] = {}  # to add to each tag's first value

    def apply(self, records: bytes) -> bytes:
        ((_, batch),) = scan_whole(records)
        rows, bare = batch.rows(), set(self.metadata)
        touched: dict[int, dict[int, bytes]] = {}  # record offset, then position in it, to tag
        position = 0
        for row, (offset, index) in enumerate(zip(rows.offset, rows.tag, strict=True)):
            position = position + 1 if row and rows.offset[row - 1] == offset else 0
            tag = rows.tags[index] if index >= 0 else None
            if tag is not None and (tag in self.respell or tag in bare):
                bare.discard(tag)
                touched.setdefault(offset, {})[position] = tag

        parts: list[bytes] = []
        at, metadata = 0, dict(self.metadata)
        for offset, tags in touched.items():

            def edit(position: int, value: bytes, tags: dict[int, bytes] = tags) -> bytes:
                tag = tags.get(position)
                if tag is None:
                    return value
                value += metadata.pop(tag, b"")
                return with_tag(value, spell(tag).encode()) if tag in self.respell else value

            payload = payload_at(records, offset)
            parts += records[at:offset], frame(edit_values(payload, edit))
            at = offset + len(payload) + 16
        return b"".join([*parts, records[at:]])


class OutputFile:
    """One event file of the repaired log."""

    def __init__(self, source: StoredFile, segments: list[Segment]) -> None:
        self.source, self.segments = source, segments
        self.name = source.base_name
        self.header = b""  # a version record, if the source lacks one
        self.patches: dict[Span, Patch] = {}

    @property
    def spans(self) -> list[Span]:
        return [span for segment in self.segments for span in segment.spans]

    @property
    def tallies(self) -> Tallies:
        return add_up(segment.tallies for segment in self.segments)

    @property
    def is_unchanged(self) -> bool:
        """Whether its bytes are those of its source."""
        spans = self.spans
        if self.header or self.patches or not all(span.is_whole for span in spans):
            return False
        return sum(span.block.size for span in spans) == self.source.size

    def read(self, span: Span) -> bytes:
        records = span.read()
        return self.patches[span].apply(records) if span in self.patches else records

    def chunks(self) -> Iterator[bytes]:
        """The file as whole, valid records, a few megabytes at a time. Each chunk is one batch."""
        if self.header:
            yield self.header
        yield from filter(None, map(self.read, self.spans))

    def parts(self) -> Iterator[bytes | tuple[int, int]]:
        """The same, but with what can be copied from the source given as its start and end."""
        if self.header:
            yield self.header
        start = end = 0
        for span in self.spans:
            if span.is_whole and span not in self.patches and not span.block.batch.packed_gaps:
                if span.block.start != end:
                    if end > start:
                        yield start, end
                    start = span.block.start
                end = span.block.start + span.block.size
            elif records := self.read(span):
                if end > start:
                    yield start, end
                start = end = 0
                yield records
        if end > start:
            yield start, end


class OutputRun(NamedTuple):
    """A run of the repaired log: the run itself, or a child run that was set aside from it."""

    name: str
    files: list[OutputFile]  # in the order in which loaders will read them
    role: Role = "run"

    def tallies(self) -> Tallies:
        """What survives, by its tag in the input. `kind_of` works on these."""
        total = add_up(segment.tallies for file in self.files for segment in file.segments)
        for file in self.files:
            for span, patch in file.patches.items():
                if patch.metadata:
                    ((_, batch),) = scan_whole(file.read(span), 0)
                    plugins = dict(zip(batch.tags, batch.plugins, strict=True))
                    for tag in patch.metadata:
                        total[tag] = total[tag]._replace(plugin=plugins[spell(tag).encode()])
        return total

    def chunks(self) -> Iterator[bytes]:
        for file in self.files:
            yield from file.chunks()
