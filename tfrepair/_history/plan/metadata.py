"""Keeps a series' plugin metadata when the value that had it is gone.

TF1 writes it only once, and loaders do not serve a tensor series that begins without it.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

from tfrepair._format.batch import DESCRIBED_FIRST
from tfrepair._format.layout import values_of
from tfrepair._format.rewrite import metadata_of
from tfrepair._format.scanner import ALL_ROWS, payload_at
from tfrepair._history.index.blocks import Span
from tfrepair._history.index.segments import Segment
from tfrepair._history.plan.stream import OutputFile, Patch


class LoggedMetadata:
    """The first metadata of each tag in a run's input, read when it is first needed."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = segments
        self._found: dict[bytes, bytes] = {}

    @cached_property
    def _homes(self) -> dict[bytes, Segment]:
        logged = ((s, item) for s in reversed(self._segments) for item in s.logged.items())
        return {tag: segment for segment, (tag, tally) in logged if tally.described}

    def of(self, tags: Collection[bytes]) -> dict[bytes, bytes]:
        unread: dict[Segment, set[bytes]] = {}
        for tag in tags:
            if tag in self._homes and tag not in self._found:
                unread.setdefault(self._homes[tag], set()).add(tag)
        for segment, wanted in unread.items():
            for span in segment.spans:
                tallies = span.block.tallies() if wanted else {}
                if any(tally.described and tag in wanted for tag, tally in tallies.items()):
                    found = _first_metadata(span, wanted)
                    self._found.update(found)
                    wanted -= found.keys()
        return {tag: self._found[tag] for tag in tags if tag in self._found}


def carry_metadata(files: Sequence[OutputFile], logged: LoggedMetadata) -> None:
    """Give each series' first value the metadata that was on a value which is no longer first."""
    seen: set[bytes] = set()
    bare: dict[bytes, tuple[OutputFile, Segment]] = {}
    for file in files:
        for segment in file.segments:
            for tag, tally in segment.tallies.items():
                if tag not in seen and tally.described != DESCRIBED_FIRST:
                    bare[tag] = file, segment
            seen.update(segment.tallies)
    wanted: dict[tuple[OutputFile, Segment], dict[bytes, bytes]] = {}
    for tag, metadata in logged.of(bare).items():
        wanted.setdefault(bare[tag], {})[tag] = metadata
    for (file, segment), pending in wanted.items():
        for span in segment.spans:
            if not pending:
                break
            if here := {tag: pending.pop(tag) for tag in span.tallies() if tag in pending}:
                file.patches[span] = file.patches.get(span, Patch())._replace(metadata=here)


def _first_metadata(span: Span, tags: set[bytes]) -> dict[bytes, bytes]:
    records = span.block.read()
    rows = span.block.rescan(records, ALL_ROWS).rows()
    found: dict[bytes, bytes] = {}
    first_row, values = 0, None
    for row, described in enumerate(rows.described):
        if rows.offset[row] != rows.offset[first_row]:
            first_row, values = row, None
        if described and (tag := rows.tags[rows.tag[row]]) in tags and tag not in found:
            values = values or values_of(payload_at(records, rows.offset[row]))
            found[tag] = metadata_of(values[row - first_row])
    return found
