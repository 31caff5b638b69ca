"""The little that must be known of a run to tell which job it belongs to."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from tfrepair._format.batch import Form, Tallies, add_up
from tfrepair._format.kinds import is_timeless, kind_of
from tfrepair._history.index.scan import FileScan

MAX_CURVES = 7
_POINTS, _BACKS = attrgetter("points"), attrgetter("backs")
_NUMBERS = 1 << Form.SIMPLE | 1 << Form.SCALAR_TENSOR
SETTINGS_TAGS = (b"_hparams_/session_start_info", b"args/text_summary")  # the last: Hugging Face


class Outline(NamedTuple):
    """It is made for every run, and plain tuples cost least to send from a worker."""

    opened: float
    closed: float
    curves: dict[bytes, tuple[Any, ...]]  # the fields of each main curve's `Tally`
    logs_settings: bool


def outline_of(scans: Sequence[FileScan]) -> Outline | None:
    """None if the run has no record."""
    stretches = [stretch for scan in scans for stretch in scan.stretches]
    if not stretches:
        return None
    if len(stretches) == 1:
        tallies = stretches[0].tallies
    else:
        stretches.sort(key=lambda stretch: stretch.blocks[0].batch.first_time)
        tallies = add_up(stretch.tallies for stretch in stretches)
    return Outline(
        stretches[0].blocks[0].batch.first_time,
        max([stretch.blocks[-1].batch.last_time for stretch in stretches]),
        {tag: tuple(tallies[tag]) for tag in _main_curves(tallies, len(scans))},
        any(map(tallies.__contains__, SETTINGS_TAGS)),
    )


def _main_curves(tallies: Tallies, files: int) -> list[bytes]:
    """Chosen so that launches of one job choose the same, wherever each was killed."""
    curves = {tag: t for tag, t in tallies.items() if t.forms & _NUMBERS and t.high > 0}
    if not curves:  # it logs only histograms, or ended in epoch 0
        curves = {tag: t for tag, t in tallies.items() if t.high > 0 and not is_timeless(tag, t)}
        curves = curves or {tag: t for tag, t in tallies.items() if kind_of(tag, t) == "scalars"}
    # A batch number goes back to its start more often than the job restarted.
    backs = curves.items() if any(map(_BACKS, curves.values())) else ()
    if loops := {tag for tag, t in backs if t.backs >= files and t.back_to <= t.low}:
        steady = {tag: t for tag, t in curves.items() if tag not in loops}
        curves = steady if any(t.high > t.low for t in steady.values()) else curves
    if len(curves) <= MAX_CURVES:
        return list(curves)
    half = max(map(_POINTS, curves.values())) // 2
    if min(map(_POINTS, curves.values())) >= half:
        return sorted(curves)[:MAX_CURVES]
    ranks = [(-t.points if t.points < half else -half, tag) for tag, t in curves.items()]
    return [tag for _, tag in sorted(ranks)[:MAX_CURVES]]
