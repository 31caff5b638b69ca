"""Samples a run. The tallies tell which stretches hold a kept value, and no other is read."""

import operator
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tfrepair._events.kinds import kind_of, spell
from tfrepair._events.values import MalformedValue
from tfrepair._fixtures import graphs
from tfrepair._fixtures.piece import Piece
from tfrepair._fixtures.reservoir import kept_indices
from tfrepair._fixtures.sample import NUMBERS, OBJECTS, About, Recipe, RunSample, Series
from tfrepair._history.blocks import Span, tally_spans
from tfrepair._history.plan import RunPlan
from tfrepair._history.points import as_doubles, kinds_in
from tfrepair._history.stream import OutputFile, OutputRun
from tfrepair._progress import Advance
from tfrepair._records.batch import Form
from tfrepair._workers import Work

_TF1_KINDS = {
    Form.SIMPLE: "scalars",
    Form.HISTOGRAM: "histograms",
    Form.IMAGE: "images",
    Form.AUDIO: "audio",
}
_GRAPH_FORMS = (Form.GRAPH, Form.META_GRAPH, Form.RUN_METADATA)


@cache
def _sources(forms: int, tensor_kind: str) -> dict[str, list[int]]:
    """The forms that hold each kind. One tag may be a TF1 scalar and a histogram by turns."""
    sources: dict[str, list[int]] = {}
    for form, kind in (*_TF1_KINDS.items(), (Form.SCALAR_TENSOR, tensor_kind)):
        if forms >> form & 1:
            sources.setdefault(kind, []).append(form)
    if forms >> Form.TENSOR & 1 and tensor_kind != "scalars":
        sources.setdefault(tensor_kind, []).append(Form.TENSOR)
    return sources


class _Group(NamedTuple):
    """A piece's values of one tag and kind."""

    tag: str
    source: str
    size: int
    forms: list[int] | None  # None if the tag has no other values here


class _Kept(NamedTuple):
    indices: NDArray[np.int64]
    points: Series
    missing: NDArray[np.bool_]  # not read yet


class Sampler:
    """Samples one run, again and again if it is live. Spans are known by their place in it."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._marks: list[object] = []  # one for each span that has been sampled
        self._kinds: dict[str, str] = {}
        self._kept: dict[tuple[str, str], _Kept] = {}  # by kind and tag
        self._sizes: dict[tuple[int, str, str], int] = {}  # of groups that no tally counts
        self._about: dict[str, tuple[int, About]] = {}
        self._graphs: dict[Form, bytes] = {}
        self._profiles: dict[str, bytes] = {}
        self._last_graph = -1

    def update(self, output: OutputRun, advance: Advance | None = None) -> RunSample:
        """The run's sample. What the last call kept of the spans that still begin it is reused."""
        spans = [(file, span) for file in output.files for span in file.spans]
        marks = [_mark(file, span) for file, span in spans]
        same = self._go_back(marks, kinds_in(output))
        first_graph = same
        if self._last_graph >= same:
            self._graphs, self._profiles, self._last_graph, first_graph = {}, {}, -1, 0

        totals: Counter[tuple[str, str]] = Counter()
        unchanged = totals.copy()
        for place, (file, span) in enumerate(spans):
            for group in self._groups(Piece(place, file, span)):
                totals[group.source, group.tag] += group.size
            if place + 1 == same:
                unchanged = totals.copy()
        self._kept = dict(self._make_room(totals, unchanged))

        seen: Counter[tuple[str, str]] = Counter()
        for place, (file, span) in enumerate(spans):
            piece = Piece(place, file, span)
            if place >= same:
                self._note_metadata(piece)
            if place >= first_graph:
                self._note_graphs(piece)
            for group in self._groups(piece):
                self._fill(piece, group, seen[group.source, group.tag])
                seen[group.source, group.tag] += group.size
            if advance:
                advance(span.block.size)
        self._marks = marks
        return self._sample(output.name, [time for _, span in spans for time in _times_in(span)])

    def _go_back(self, marks: list[object], kinds: dict[str, str]) -> int:
        """Forget what was found after the spans that are as they were, and count those."""
        same = sum(takewhile(bool, map(operator.eq, marks, self._marks)))
        if any(self._kinds.get(tag, kind) != kind for tag, kind in kinds.items()):
            same = 0
        self._marks, self._kinds = [], kinds  # if this call fails, the next starts afresh
        self._sizes = {key: size for key, size in self._sizes.items() if key[0] < same}
        self._about = {tag: found for tag, found in self._about.items() if found[0] < same}
        return same

    def _groups(self, piece: Piece) -> Iterator[_Group]:
        for raw, tally in piece.tallies.items():
            tag = spell(raw)
            for source, forms in _sources(tally.forms, self._kinds[tag]).items():
                if len(forms) == tally.forms.bit_count():
                    yield _Group(tag, source, tally.points, None)
                    continue
                if (key := (piece.place, tag, source)) not in self._sizes:
                    self._sizes[key] = len(piece.rows(tag, forms))
                yield _Group(tag, source, self._sizes[key], forms)

    def _make_room(
        self, totals: Counter[tuple[str, str]], unchanged: Counter[tuple[str, str]]
    ) -> Iterator[tuple[tuple[str, str], _Kept]]:
        for (source, tag), count in totals.items():
            for kind, take in self._recipe.items():
                if take.source != source:
                    continue
                indices = kept_indices(count, take.cap, take.keep_last)
                points = np.zeros(len(indices), OBJECTS if take.decode else NUMBERS)
                missing = np.ones(len(indices), np.bool_)
                if unchanged[source, tag]:
                    old = self._kept[kind, tag]
                    valid = old.indices[old.indices < unchanged[source, tag]]
                    _, was, now = np.intersect1d(valid, indices, True, return_indices=True)
                    points[now], missing[now] = old.points[was], False
                yield (kind, tag), _Kept(indices, points, missing)

    def _fill(self, piece: Piece, group: _Group, first: int) -> None:
        for kind, take in self._recipe.items():
            if take.source != group.source:
                continue
            indices, points, missing = self._kept[kind, group.tag]
            low, high = indices.searchsorted((first, first + group.size)).tolist()
            if low == high or not len(slots := low + np.flatnonzero(missing[low:high])):
                continue
            chosen = piece.rows(group.tag, group.forms)[indices[slots] - first]
            rows = piece.chunk.rows[chosen]
            points["wall_time"][slots], points["step"][slots] = rows["wall_time"], rows["step"]
            if take.decode is None:
                points["value"][slots] = as_doubles(rows)
                continue
            for slot, value in zip(slots.tolist(), piece.values(chosen), strict=True):
                try:
                    points["value"][slot] = take.decode(value)
                except MalformedValue:
                    points["value"][slot] = None

    def _note_metadata(self, piece: Piece) -> None:
        patch = piece.file.patches.get(piece.span)
        for raw, tally in piece.tallies.items():
            described = tally.described or (patch and raw in patch.metadata)
            if described and (tag := spell(raw)) not in self._about:
                rows = piece.rows(tag)
                for value in piece.values(rows[piece.chunk.rows["described"][rows] != 0][:1]):
                    self._about[tag] = piece.place, _about(value.metadata)

    def _note_graphs(self, piece: Piece) -> None:
        if piece.span.others().keys().isdisjoint(_GRAPH_FORMS):
            return
        self._last_graph = piece.place
        for row in np.flatnonzero(np.isin(piece.chunk.rows["form"], _GRAPH_FORMS)).tolist():
            event = piece.chunk.event(row)
            if event.HasField("tagged_run_metadata"):
                profile = event.tagged_run_metadata
                self._profiles[profile.tag] = profile.run_metadata
            elif event.HasField("graph_def"):
                self._graphs[Form.GRAPH] = event.graph_def
            else:
                self._graphs[Form.META_GRAPH] = event.meta_graph_def

    def _sample(self, name: str, times: Sequence[float]) -> RunSample:
        sample = RunSample(spell(os.fsencode(name)))
        if times:
            sample.first_time, sample.start_time = times[0], min(times)
        sample.about = {tag: about for tag, (_, about) in self._about.items()}
        for (kind, tag), (_, points, _) in sorted(self._kept.items()):
            if points.dtype == OBJECTS:
                decoded = np.array([value is not None for value in points["value"]], np.bool_)
                if malformed := len(points) - int(decoded.sum()):
                    sample.skipped[tag] = max(sample.skipped[tag], malformed)
                points = points[decoded]
            sample.series[kind][tag] = points
        graphs.attach(
            sample, self._graphs.get(Form.GRAPH), self._graphs.get(Form.META_GRAPH), self._profiles
        )
        return sample


def _about(metadata: Any) -> About:
    plugin = metadata.plugin_data
    return About(
        metadata.display_name, metadata.summary_description, plugin.plugin_name, plugin.content
    )


def _times_in(span: Span) -> list[float]:
    """When its first record was written; for part of a block, each tag's first value."""
    if span.is_whole or span.others():
        return [span.block.batch.first_time] if span.block.batch.records else []
    return [tally.first_time for tally in span.tallies().values()]


def _mark(file: OutputFile, span: Span) -> object:
    """Equal for two spans that hold the same values. Each purge makes new spans of old blocks."""
    part = None if span.is_whole else (span.tallies(), span.others())
    return span.block, part, file.patches.get(span)


@dataclass(frozen=True)
class SampleRuns:
    """The task that samples a run, and those split off it."""

    recipe: Recipe
    list_purged: bool = False  # whether a tag with nothing but orphans stays, as an empty series

    def __call__(self, plan: RunPlan, work: Work) -> list[RunSample]:
        samples = [Sampler(self.recipe).update(output, work.advance) for output in plan.outputs]
        if self.list_purged:
            orphans = tally_spans([span for cut in plan.state.orphans for span in cut.spans])
            for raw, tally in orphans.items():
                tag, sources = spell(raw), _sources(tally.forms, kind_of(raw, tally))
                for kind, take in self.recipe.items():
                    if take.source in sources and all(tag not in s.series[kind] for s in samples):
                        samples[-1].series[kind][tag] = np.zeros(0, NUMBERS)
        return samples
