"""A launch, as seen from outside: a folder, with the child runs that were written along with it."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from tfrepair._format.batch import Tally
from tfrepair._format.file_names import Writer, writer_of
from tfrepair._history.jobs import folder_names
from tfrepair._history.jobs.families import folders_above
from tfrepair._history.jobs.hparams import Hparams, hparams_of, seeds_in
from tfrepair._history.jobs.outline import Outline
from tfrepair._storage.base import relative
from tfrepair._storage.places import run_location
from tfrepair._storage.runs import SPLIT_OFF, Run

CurveName = tuple[str, bytes]  # the child run, and the tag

_OPENING_SECONDS = 2  # file names and TensorFlow's headers have whole seconds
_MARKER_POINTS = 3


class Outlined(NamedTuple):
    run: Run
    outline: Outline


class Launch:
    def __init__(self, path: str, name: str, parts: dict[str, Outlined]) -> None:
        self.path, self.name = path, name
        self.parts = parts  # by their names below the folder; "." is the folder itself
        self.curves: dict[CurveName, Tally] = {
            (part, tag): tuple.__new__(Tally, fields)
            for part, (_, outline) in parts.items()
            for tag, fields in outline.curves.items()
        }
        self._hparams: Hparams | None = None
        self.opened = min([outline.opened for _, outline in parts.values()])
        leading = _leading(self.curves)
        self.leading = list(leading)
        self.began = min([c.first_time for c in leading.values()], default=self.opened)
        # The earliest, since an evaluation may add to some curves days after the training.
        self.ended = min([c.last_time for c in leading.values()], default=self.opened)

    @cached_property
    def location(self) -> str:
        return posixpath.normpath(run_location(self.path, self.name))

    @cached_property
    def writers(self) -> list[Writer]:
        return [writer for run, _ in self.parts.values() for writer in _writers_of(run)]

    @cached_property
    def hosts(self) -> set[str]:
        return {writer.host for writer in self.writers}

    @cached_property
    def series(self) -> str | None:
        """What it shares with folders whose names differ only in a date or a serial number."""
        return folder_names.series_of(self.location, (writer.host for writer in self.writers))

    @property
    def hparams(self) -> Hparams:
        if self._hparams is None:  # before Python 3.12, `cached_property` makes threads queue
            found = (hparams_of(run, each.logs_settings) for run, each in self.parts.values())
            self._hparams = next(filter(None, found), {})
        return self._hparams

    @cached_property
    def seeds(self) -> dict[str, str]:
        """What makes it one member of a sweep and not another."""
        named = folder_names.members_in(self.location)
        return {f"/{word}": number for word, number in named.items()} | seeds_in(self.hparams)

    @property
    def settings(self) -> frozenset[tuple[str, object]]:
        """Its hparams and seeds, as a key that equal launches share."""
        return frozenset([*self.hparams.items(), *self.seeds.items()])

    @property
    def is_silent(self) -> bool:
        """Whether it died before it logged a value. Lightning opens with a placeholder."""
        return all(tag == b"hp_metric" for _, tag in self.curves)

    def is_in_series_with(self, other: "Launch") -> bool:
        return self.series is not None and self.series == other.series

    def has_other_seed(self, seeds: dict[str, str]) -> bool:
        return any(seeds.get(key, seed) != seed for key, seed in self.seeds.items())

    def differences(self, other: "Launch") -> int:
        """How many of the settings that both recorded differ."""
        return sum(other.hparams.get(key, value) != value for key, value in self.hparams.items())


def _leading(curves: dict[CurveName, Tally]) -> dict[CurveName, Tally]:
    """The longest. After a short launch, a marker that it logged at its start is about as long."""
    most = max([curve.points for curve in curves.values()], default=0)
    longest = {name: curve for name, curve in curves.items() if 2 * curve.points >= most}
    if not 0 < most <= 2 * _MARKER_POINTS:
        return longest
    last = max(longest.values(), key=lambda curve: (curve.points, curve.last_time))
    middle = min((last.first_time + last.last_time) / 2, last.last_time)
    return {n: c for n, c in longest.items() if c.points > _MARKER_POINTS or c.last_time >= middle}


def launches_of(outlined: Sequence[Outlined]) -> list[Launch]:
    """Runs that were set aside, or imported, are in none. Parents must come before children."""
    runs = {
        (run.path, run.name): Outlined(run, outline)
        for run, outline in outlined
        if not run.source_map and not SPLIT_OFF.fullmatch(run.name)
    }
    homes: dict[tuple[str, str], tuple[str, str]] = {}
    together = set(_written_together(runs.values()))
    for key, child in runs.items():
        above = next(filter(runs.__contains__, folders_above(child.run)), None)
        folder, _, name = child.run.name.rpartition("/")
        if above and _is_child_of(child, runs[above]):
            homes[key] = homes.get(above, above)
        elif key in together or folder_names.is_split(name):
            homes[key] = homes.get((key[0], folder or "."), (key[0], folder or "."))
        else:
            homes[key] = key
    parts: dict[tuple[str, str], dict[str, Outlined]] = {}
    for key, home in homes.items():
        part = "." if key == home else key[1].removeprefix(relative(home[1], ""))
        parts.setdefault(home, {})[part] = runs[key]
    return [Launch(*home, members) for home, members in parts.items()]


def _writers_of(run: Run) -> list[Writer]:
    return [writer_of(file.base_name) for file in run.files]


def _has_own_folder(child: Outlined) -> bool:
    """`add_hparams` names its child by the time too, but logs a single step there."""
    curves = (Tally._make(fields) for fields in child.outline.curves.values())
    trains = any(curve.high > curve.low or not child.outline.logs_settings for curve in curves)
    return trains and folder_names.is_serial(posixpath.basename(child.run.name))


def _is_child_of(child: Outlined, parent: Outlined) -> bool:
    """tensorboardX names no pid, and containers reuse theirs, so the times must fit as well."""
    own, above = child.outline, parent.outline
    if own.opened < above.opened - _OPENING_SECONDS or _has_own_folder(child):
        return False
    if own.opened > above.closed and not above.curves.keys().isdisjoint(own.curves):
        return False
    processes = {(writer.host, writer.pid) for writer in _writers_of(parent.run)}
    return any((writer.host, writer.pid) in processes for writer in _writers_of(child.run))


def _written_together(runs: Iterable[Outlined]) -> Iterator[tuple[str, str]]:
    """Siblings that one process had open at the same time, such as `generator` and `critic`."""
    latest: dict[object, tuple[Outlined, Writer]] = {}
    for new in sorted(runs, key=lambda each: each.outline.opened):
        writer = writer_of(new.run.files[0].base_name)
        if not writer.process or new.run.name == ".":
            continue
        key = new.run.path, new.run.name.rpartition("/")[0], writer.process
        old, old_writer = latest.get(key, (new, writer))
        is_later_writer = old_writer.counter != writer.counter
        if is_later_writer and new.outline.opened + _OPENING_SECONDS < old.outline.closed:
            if not _has_own_folder(old) and not _has_own_folder(new):
                yield from ((each.run.path, each.run.name) for each in (old, new))
        else:
            latest[key] = new, writer
