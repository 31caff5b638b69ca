"""Lays out the values of cuts as child runs: `branch-N`, `strays` and `orphans-N`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tfrepair._format.file_names import writer_of
from tfrepair._format.rewrite import version_record
from tfrepair._history.cuts.state import Aside, RunState
from tfrepair._history.index.blocks import Span, tally_spans
from tfrepair._history.index.scan import Stretch
from tfrepair._history.index.segments import Segment
from tfrepair._history.plan import loader_fixes
from tfrepair._history.plan.metadata import LoggedMetadata, carry_metadata
from tfrepair._history.plan.stream import OutputFile, OutputRun


def set_aside_runs(state: RunState, metadata: LoggedMetadata) -> list[OutputRun]:
    spans: dict[Aside, list[Span]] = {}
    for orphans in state.orphans:
        if orphans.aside:
            spans.setdefault(orphans.aside, []).extend(orphans.spans)
    return [_run_of(aside, found, metadata) for aside, found in spans.items()]


def _run_of(aside: Aside, spans: Sequence[Span], metadata: LoggedMetadata) -> OutputRun:
    files = list(_files_of(spans))
    loader_fixes.name_in_order(files)
    loader_fixes.respell_tags(files)
    carry_metadata(files, metadata)
    return OutputRun(aside.name, files, aside.role)


def _files_of(spans: Sequence[Span]) -> Iterator[OutputFile]:
    by_file: dict[str, list[Span]] = {}
    for span in spans:
        by_file.setdefault(span.block.file.name, []).append(span)
    for found in by_file.values():
        source, ordered = found[0].block.file, list(_as_written(found))
        stretch = Stretch([span.block for span in ordered], tally_spans(ordered), None)
        segment = Segment(source, writer_of(source.base_name), stretch, False)
        segment.spans = ordered
        file = OutputFile(source, [segment])
        file.header = version_record(segment.first_value_time)
        yield file


def _as_written(spans: list[Span]) -> Iterator[Span]:
    """A block can lose its tail first, and values from before the cut afterwards."""
    spans.sort(key=lambda span: span.block.start)
    for _, group in groupby(spans, lambda span: span.block.start):
        parts = list(group)
        yield from sorted(parts, key=Span.first_offset) if parts[1:] else parts
