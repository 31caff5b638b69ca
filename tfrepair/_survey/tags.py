"""Sums up each tag of a run: how many points stay, are cut or move, and their size and trend."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tfrepair._format.batch import Tallies
from tfrepair._format.kinds import kinds_of, spell
from tfrepair._survey.model import TagSurvey
from tfrepair._survey.sampling import Figures
from tfrepair._survey.streams import Stream

_NO_FIGURES: Figures = None, None, None, ()


def sizes_by_kind(kinds: Mapping[str, Sequence[Stream]], logged: Tallies) -> dict[str, Tallies]:
    """Each kind's tags, with the points and bytes that they have of it."""
    found: dict[str, Tallies] = {kind: {} for kind in kinds}
    mixed: dict[bytes, list[str]] = {}
    for tag, tally in logged.items():
        first, *others = kinds_of(tag, tally)
        found[first][tag] = tally
        if others:
            mixed[tag] = [first, *others]
    for kind, streams in kinds.items():
        for tag, tally in (item for s in streams if mixed for item in s.tallies.items()):
            # Parted records differ in size from those on disk, so the first kind takes the rest.
            if tag in mixed and kind != (first := mixed[tag][0]):
                rest, so_far = found[first][tag], found[kind].get(tag)
                tally = tally._replace(size=min(tally.size, rest.size))
                found[kind][tag] = so_far.then(tally) if so_far else tally
                found[first][tag] = rest._replace(
                    points=rest.points - tally.points, size=rest.size - tally.size
                )
    return found


def tag_surveys(
    kind: str, logged: Tallies, streams: Sequence[Stream], figures: Mapping[bytes, Figures]
) -> Iterator[tuple[bytes, TagSurvey]]:
    """The tags in `logged`, which like `streams` holds the values of `kind`."""
    orphaned, dropped, moved = Counter[bytes](), Counter[bytes](), Counter[bytes]()
    for stream in streams[1:]:
        points = {tag: tally.points for tag, tally in stream.tallies.items()}
        (moved if stream.cut is None else orphaned).update(points)
        if stream.moved_to is None:
            dropped.update(points)
    for tag, tally in logged.items():
        kept = streams[0].tallies.get(tag)
        points_kept, first, last = (kept.points, kept.low, kept.high) if kept else (0, None, None)
        gone = orphaned.get(tag, 0), dropped.get(tag, 0), moved.get(tag, 0)
        counts = points_kept, *gone, tally.size, first, last
        yield tag, TagSurvey(spell(tag), kind, *counts, *figures.get(tag, _NO_FIGURES))
