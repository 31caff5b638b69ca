"""A run's values, parted by what becomes of them. Each value is in exactly one stream."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tfrepair._format.batch import Tallies
from tfrepair._format.kinds import kinds_of
from tfrepair._history import OutputRun, RunPlan, Span, tally_spans


class Stream(NamedTuple):
    """What stays in the run, what goes to one `attempt-N`, or what one cut takes."""

    spans: list[Span]
    tallies: Tallies
    cut: int | None = None  # its index among the run's cuts
    moved_to: str | None = None  # the run that it is set aside in


def streams_of(plan: RunPlan) -> list[Stream]:
    """The kept stream comes first. A branch is reached through its cuts, not as an output too."""
    streams = [_of_output(plan.outputs[-1], None)]
    streams += (_of_output(each, each.name) for each in plan.outputs if each.role == "attempt")
    for index, (orphans, cut) in enumerate(zip(plan.state.orphans, plan.report.cuts, strict=True)):
        streams.append(Stream(orphans.spans, tally_spans(orphans.spans), index, cut.moved_to))
    return streams


def _of_output(output: OutputRun, moved_to: str | None) -> Stream:
    spans = [span for file in output.files for span in file.spans]
    return Stream(spans, output.tallies(), None, moved_to)


def by_kind(streams: Sequence[Stream], logged: Tallies) -> Iterator[tuple[str, list[Stream]]]:
    """For each kind among the tags in `logged`, the streams of just its values."""
    forms: dict[str, dict[bytes, int]] = {}
    mixed = set()
    for tag, tally in logged.items():
        kinds = kinds_of(tag, tally)
        for kind, bits in kinds.items():
            forms.setdefault(kind, {})[tag] = bits
        if len(kinds) > 1:
            mixed.add(tag)
    for kind, own in forms.items():
        yield kind, [_narrowed(stream, own, not mixed.isdisjoint(own)) for stream in streams]


def _narrowed(stream: Stream, forms: Mapping[bytes, int], is_mixed: bool) -> Stream:
    if is_mixed:
        spans = [span.split_forms(forms)[1] for span in stream.spans]
        return stream._replace(spans=spans, tallies=tally_spans(spans))
    return stream._replace(tallies={t: tally for t, tally in stream.tallies.items() if t in forms})
