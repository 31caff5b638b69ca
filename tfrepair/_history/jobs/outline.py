"""The little that must be known of a run to tell which job it belongs to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrepair._format.batch import Tallies, add_up
from tfrepair._format.kinds import is_timeless, kind_of
from tfrepair._history.index.scan import FileScan

MAX_CURVES = 8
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
    # A batch number goes back more often than the job can have restarted.
    rising = {tag: t for tag, t in tallies.items() if t.backs <= files + 1 and t.high > 0}
    tags = [tag for tag, tally in rising.items() if kind_of(tag, tally) == "scalars"]
    tags = tags or [tag for tag, tally in rising.items() if not is_timeless(tag, tally)]
    if not tags:  # it ended in epoch 0, or logged only its config
        tags = [tag for tag, t in tallies.items() if not t.backs and kind_of(tag, t) == "scalars"]
    if len(tags) <= MAX_CURVES:
        return tags
    half = max([tallies[tag].points for tag in tags]) // 2
    tags.sort(key=lambda tag: (-min(tallies[tag].points, half), tag))
    return tags[:MAX_CURVES]
