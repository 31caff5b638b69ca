"""Takes values out of segments: by tag without reading, and by step only where a block is mixed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from tfrepair._commands.edit.stitch import Offsets
from tfrepair._format.batch import MAX_STEP, MIN_STEP, Form, Rows
from tfrepair._history import Segment, Span

Parts = tuple[Span, Span] | None
# Records without values whose step is one of the job's. A graph's or a version's means nothing.
STEPPED_FORMS = frozenset({Form.LOG_MESSAGE, Form.SESSION_LOG, Form.RUN_METADATA})


def drop_values(segments: Sequence[Segment], forms: Mapping[bytes, int]) -> None:
    tags = forms.keys()

    def split(span: Span) -> Parts:
        return None if tags.isdisjoint(span.tallies()) else span.split_forms(forms)

    for segment in segments:
        if not tags.isdisjoint(segment.tallies):
            segment.remove(split)


def drop_forms(segments: Sequence[Segment], forms: set[Form]) -> None:
    """Remove the records of these forms, which hold no values."""

    def choose(rows: Rows, mask: bytes) -> bytes:
        return bytes(rows.form).translate(bytes(form in forms for form in range(256)))

    for segment in segments:
        segment.remove(lambda s: None if forms.isdisjoint(s.others()) else s.split_rows(choose))


def keep_steps(
    segments: Sequence[Segment], tags: Collection[bytes], steps: tuple[int, int], offsets: Offsets
) -> None:
    """Remove the values of `tags` that would lie outside `steps` once their offsets are added."""
    for segment in segments:
        moved = offsets.get(segment, {})
        ranges = {
            tag: (steps[0] - moved.get(tag, 0), steps[1] - moved.get(tag, 0))
            for tag in segment.tallies
            if tag in tags
        }
        lead = lead_offset(moved)
        segment.remove(partial(_split_at_steps, ranges, (steps[0] - lead, steps[1] - lead)))


def lead_offset(offsets: Mapping[bytes, int]) -> int:
    """That of the longest curve, which records without a tag follow."""
    return next(iter(offsets.values()), 0)


def _split_at_steps(
    ranges: Mapping[bytes, tuple[int, int]], of_others: tuple[int, int], span: Span
) -> Parts:
    outside, is_mixed = set(), not STEPPED_FORMS.isdisjoint(span.others())
    for tag, tally in span.tallies().items():
        low, high = ranges.get(tag, (MIN_STEP, MAX_STEP))
        if tally.high < low or tally.low > high:
            outside.add(tag)
        elif tally.low < low or tally.high > high:
            is_mixed = True
    if not is_mixed:
        return span.split_tags(outside) if outside else None

    def choose(rows: Rows, mask: bytes) -> bytes:
        limits = [*(ranges.get(tag, (MIN_STEP, MAX_STEP)) for tag in rows.tags), of_others]
        return bytes(
            not limits[tag][0] <= step <= limits[tag][1] and (tag >= 0 or form in STEPPED_FORMS)
            for tag, step, form in zip(rows.tag, rows.step, rows.form, strict=True)
        )

    return _split_if_any(span, choose)


def thin(segments: Sequence[Segment], points: Mapping[bytes, int], every: int) -> None:
    """Of each tag in `points`, which says how many it has, keep every Nth value and the last."""
    seen = dict.fromkeys(points, 0)

    def choose(rows: Rows, mask: bytes) -> bytes:
        counts = [seen.get(tag, 0) for tag in rows.tags]
        totals = [points.get(tag, 0) for tag in rows.tags] + [0]
        marks = bytearray(len(rows))
        for row, tag in enumerate(rows.tag.tolist()):
            if totals[tag] and mask[row]:
                count = counts[tag]
                counts[tag] = count + 1
                if count % every and count + 1 < totals[tag]:
                    marks[row] = 1
        seen.update(zip(rows.tags, counts, strict=True))
        return bytes(marks)

    for segment in segments:
        segment.remove(lambda span: _split_if_any(span, choose) if span.tallies() else None)


def _split_if_any(span: Span, choose: Callable[[Rows, bytes], bytes]) -> Parts:
    rest, going = span.split_rows(choose)
    return (rest, going) if going.tallies() or going.others() else None
