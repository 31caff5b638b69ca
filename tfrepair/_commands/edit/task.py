"""Edits one run's plan, and hands it to whatever writes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import matches_any
from tfrepair._base.words import quoted
from tfrepair._base.workers import Work
from tfrepair._commands.edit import choose
from tfrepair._commands.edit.edits import ALL_STEPS, Edits
from tfrepair._commands.edit.rewrite import EditedFile, Rewrite
from tfrepair._commands.edit.stitch import Offsets, stitch
from tfrepair._engine.pipeline import Task
from tfrepair._engine.tasks import names_of
from tfrepair._format.batch import MAX_STEP, MIN_STEP, Form, Tallies, add_up
from tfrepair._format.kinds import is_timeless, kinds_of, spell
from tfrepair._history import (
    LoggedMetadata,
    OutputRun,
    RunPlan,
    Segment,
    carry_metadata,
    loader_fixes,
)

_FORMS_OF_KINDS = {"graphs": (Form.GRAPH, Form.META_GRAPH), "run_metadata": (Form.RUN_METADATA,)}


class TagChange(NamedTuple):
    run: str
    tag: str
    new_tag: str
    points_before: int  # in the repaired history
    points_after: int


class RunEdit(NamedTuple):
    """What the edits did to one run. With a refusal, nothing was written."""

    refusal: str | None = None
    names: Sequence[str] = ()  # all that was written
    outputs: Sequence[str] = ()  # the event files
    tags: Sequence[TagChange] = ()
    matched: frozenset[str] = frozenset()  # the patterns, kinds and rules that found something
    stitched: int = 0  # restarts that were joined
    bytes_before: int = 0
    bytes_after: int = 0


class _Logged(NamedTuple):
    """A series keeps the kind and metadata that it was logged with, whatever is cut from it."""

    tallies: Tallies
    metadata: LoggedMetadata


class _Refusal(TfrepairError):
    """The edits are wrong for this run, so the whole command must do nothing."""


@dataclass(frozen=True)
class EditRun:
    edits: Edits
    write: Task[list[str]] = names_of

    def __call__(self, plan: RunPlan, work: Work) -> RunEdit:
        outputs, offsets = stitch(plan) if self.edits.stitch else (plan.outputs, {})
        segments = plan.state.segments
        logged = _Logged(add_up(segment.logged for segment in segments), LoggedMetadata(segments))
        try:
            editors = [_Editor(self.edits, output, logged, offsets) for output in outputs]
        except _Refusal as refusal:
            return RunEdit(str(refusal))
        edited = plan._replace(outputs=[OutputRun(e.name, list(e.files)) for e in editors])
        return RunEdit(
            None,
            self.write(edited, work),
            names_of(edited, work),
            [change for editor in editors for change in editor.changes],
            frozenset(pattern for editor in editors for pattern in editor.matched),
            len(plan.outputs) - len(outputs),
            sum(scan.file.size for scan in plan.state.scans if not scan.foreign),
            sum(file.size() for editor in editors for file in editor.files),
        )


class _Editor:
    """Applies the edits to one output run, in the order: drop, steps, thin, shift, rename."""

    def __init__(self, edits: Edits, output: OutputRun, logged: _Logged, offsets: Offsets) -> None:
        self.edits, self.name = edits, output.name
        self.files = [EditedFile(file) for file in output.files]
        self.segments = [segment for file in self.files for segment in file.segments]
        self.offsets = {s: offsets[s] for s in self.segments if any(offsets.get(s, {}).values())}
        before = self._tallies()
        self.kinds = {tag: kinds_of(tag, logged.tallies[tag]) for tag in before}
        self.stepped = {tag for tag in before if not is_timeless(tag, logged.tallies[tag])}
        self.matched = self._matched()

        after = self._remove(before)
        for file in self.files:
            list(loader_fixes.respell_tags(file, self.name))
        if any(tally.points != before[tag].points for tag, tally in after.items()) or (
            self.offsets or any(file.patches for file in output.files)
        ):
            carry_metadata(self.files, logged.metadata)
        names = self._new_names(after)
        if names or self.offsets or edits.shift:
            self._rewrite(names)
        self.changes = [
            TagChange(self.name, spell(tag), names.get(tag, spell(tag)), tally.points, points)
            for tag, tally in before.items()
            if (points := after[tag].points if tag in after else 0) != tally.points or tag in names
        ]

    def _tallies(self) -> Tallies:
        return add_up(segment.tallies for segment in self.segments)

    def _matched(self) -> set[str]:
        edits, tags = self.edits, [spell(tag) for tag in self.kinds]
        found = {g for g in (*edits.drop, *edits.keep) if any(matches_any(t, [g]) for t in tags)}
        found.update(set().union(*self.kinds.values()).intersection(edits.drop_kinds))
        for kind in _FORMS_OF_KINDS.keys() & edits.drop_kinds:
            spans = (span for segment in self.segments for span in segment.spans)
            if any(form in span.others() for span in spans for form in _FORMS_OF_KINDS[kind]):
                found.add(kind)
        for rename in edits.renames:
            if any(rename.apply(spell(tag)) is not None for tag in self.stepped):
                found.add(rename.text)
        return found

    def _remove(self, before: Tallies) -> Tallies:
        """Returns what is left."""
        edits, segments = self.edits, self.segments
        dropped = {
            tag: bits
            for tag, kinds in self.kinds.items()
            if (bits := sum(kinds[kind] for kind in kinds if edits.drops(spell(tag), kind)))
        }
        choose.drop_values(segments, dropped)
        left = self._tallies() if dropped else before
        forms = {form for kind in edits.drop_kinds for form in _FORMS_OF_KINDS.get(kind, ())}
        if edits.shift or self.offsets:
            # The orphans that a START stood for are gone; at another step it could purge good data.
            forms.add(Form.START)
        if forms:
            choose.drop_forms(segments, forms)
        if edits.steps != ALL_STEPS:
            choose.keep_steps(segments, self.stepped, edits.steps, self.offsets)
            left = self._tallies()
        if edits.thin > 1:
            points = {tag: tally.points for tag, tally in left.items() if tag in self.stepped}
            choose.thin(segments, points, edits.thin)
            left = self._tallies()
        return left

    def _new_names(self, tags: Iterable[bytes]) -> dict[bytes, str]:
        if not self.edits.renames:
            return {}
        owners: dict[str, bytes] = {}
        for tag in tags:
            # TensorBoard finds hparams and layouts by their tags.
            name = self.edits.new_name(spell(tag)) if tag in self.stepped else spell(tag)
            if not name:
                raise _Refusal(f"--rename would leave {quoted(spell(tag))} with an empty tag")
            if (other := owners.setdefault(name, tag)) != tag:
                raise _Refusal(
                    f"--rename would mix {quoted(spell(other))} and {quoted(spell(tag))} into one "
                    f"series {quoted(name)} in the run {quoted(self.name)}; "
                    "choose another name, or --drop one of them"
                )
        return {tag: name for name, tag in owners.items() if name != spell(tag)}

    def _rewrite(self, names: Mapping[bytes, str]) -> None:
        for file in self.files:
            for segment in file.segments:
                shifts = self._shifts(segment)
                renamed = {tag: names[tag] for tag in segment.tallies if tag in names}
                rewrite = Rewrite(
                    {spell(tag).encode(): name.encode() for tag, name in renamed.items()},
                    {spell(tag).encode(): shift for tag, shift in shifts.items()},
                    self.edits.shift + choose.lead_offset(self.offsets.get(segment, {})),
                )
                for span in segment.spans:
                    moves = rewrite.other_shift and choose.STEPPED_FORMS & span.others().keys()
                    if moves or any(tag in renamed or tag in shifts for tag in span.tallies()):
                        file.rewrite(span, rewrite)

    def _shifts(self, segment: Segment) -> dict[bytes, int]:
        offsets, shifts = self.offsets.get(segment, {}), {}
        for tag, tally in segment.tallies.items():
            if tag in self.stepped and (shift := self.edits.shift + offsets.get(tag, 0)):
                if tally.low + shift < MIN_STEP or tally.high + shift > MAX_STEP:
                    raise _Refusal(
                        f"moving {quoted(spell(tag))} of the run {quoted(self.name)} by {shift:,} "
                        "steps would take it past what a 64-bit step can hold"
                    )
                shifts[tag] = shift
        return shifts
