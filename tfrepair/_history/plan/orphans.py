"""`--keep-orphans`: lays out each orphaned tail as a child run, where it can be seen."""

from collections.abc import Iterator, Sequence
from itertools import count, groupby

from tfrepair._format.file_names import names_in_order, writer_of
from tfrepair._format.rewrite import version_record
from tfrepair._history.index.blocks import Span, tally_spans
from tfrepair._history.index.scan import Stretch
from tfrepair._history.index.segments import Segment
from tfrepair._history.plan import loader_fixes
from tfrepair._history.plan.metadata import LoggedMetadata, carry_metadata
from tfrepair._history.plan.run_plan import RunPlan
from tfrepair._history.plan.stream import OutputFile, OutputRun
from tfrepair._storage.base import relative


def with_orphans(plan: RunPlan) -> RunPlan:
    """The plan with a run `orphans-N` for each cut, where N is the lowest unused number."""
    run = plan.run
    free = (name for n in count(1) if (name := f"orphans-{n}") not in run.taken)
    children, metadata = [], LoggedMetadata(plan.state.segments)
    for orphans in plan.state.orphans:
        files = list(_files_of(orphans.spans))
        for file, name in zip(files, names_in_order([file.name for file in files]), strict=True):
            file.name = name
            list(loader_fixes.respell_tags(file, run.name))
        carry_metadata(files, metadata)
        children.append(OutputRun(relative(run.name, next(free)), files, "orphans"))
    return plan._replace(outputs=[*children, *plan.outputs])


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
