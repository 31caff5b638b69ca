"""Narrows down whom a launch may have resumed, so that the work grows in step with the launches.

Most launches resume none, so nothing is indexed, and no setting read, until a launch asks.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from tfrepair._base.threads import map_in_order
from tfrepair._history.jobs.fit import shares_curves
from tfrepair._history.jobs.folder_names import is_serial
from tfrepair._history.jobs.launches import Launch
from tfrepair._storage.base import parent_of
from tfrepair._storage.urls import is_remote

MAX_MEMBERS = 32  # the latest launches of a circle
_REMOTE_THREADS = 8

KeysOf = Callable[[Launch], Iterable[Hashable]]


class Circle(NamedTuple):
    """Earlier launches that have something in common with a new one. The latest comes first."""

    members: list[Launch]
    in_turn: bool = False  # one script opens these folders, so their order is evidence
    is_process: bool = False


class _Group:
    """Launches in the order in which they began, to be divided further on demand."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self._divisions: dict[KeysOf, tuple[int, defaultdict[Hashable, _Group]]] = {}

    def sharing(self, keys_of: KeysOf, key: Hashable) -> "_Group":
        done, groups = self._divisions.get(keys_of) or (0, defaultdict(_Group))
        fresh = self.launches[done:]
        if keys_of is _hparams and fresh and is_remote(fresh[0].path):
            list(map_in_order(attrgetter("hparams"), fresh, _REMOTE_THREADS))
        for launch in fresh:
            for each in keys_of(launch):
                groups[each].launches.append(launch)
        self._divisions[keys_of] = len(self.launches), groups
        return groups[key]

    def like(self, new: Launch, keys_of: KeysOf) -> Iterator["_Group"]:
        return (self.sharing(keys_of, key) for key in keys_of(new))

    def members(self, new: Launch) -> list[Launch]:
        return [
            old
            for old in self.launches[: -MAX_MEMBERS - 1 : -1]
            if not old.has_other_seed(new.seeds)
        ]


class Circles:
    def __init__(self) -> None:
        self._all = _Group()

    def add(self, launch: Launch) -> None:
        self._all.launches.append(launch)

    def around(self, new: Launch) -> Iterator[Circle]:
        """The narrowest first. Launches with another seed are in none."""
        # Containers reuse pids, but a new process begins its counter again.
        if counter := min(writer.counter for writer in new.writers):
            for group in self._all.like(new, _processes):
                members = group.members(new)
                earlier = [old for old in members if all(w.counter < counter for w in old.writers)]
                yield Circle(earlier, in_turn=True, is_process=True)
        for series in self._all.like(new, _series):
            for group in _narrowest_first(series, new):
                yield Circle(members := group.members(new), in_turn=True)
                if any(shares_curves(old, new) for old in members):
                    return  # its parent would be among these, so one further off is another job
        for keys_of in (_hparams, _namesakes):
            yield from (Circle(group.members(new)) for group in self._all.like(new, keys_of))
        for folder in self._all.like(new, _folders):
            yield from (Circle(group.members(new)) for group in _narrowest_first(folder, new))


def _narrowest_first(group: _Group, new: Launch) -> Iterator[_Group]:
    yield from group.like(new, _hparams)
    yield from group.like(new, _seeds)
    yield group


def _processes(launch: Launch) -> Iterable[Hashable]:
    return {writer.process: None for writer in launch.writers if writer.process}


def _series(launch: Launch) -> Iterable[Hashable]:
    return [launch.series] if launch.series else []


def _hparams(launch: Launch) -> Iterable[Hashable]:
    return [launch.settings] if launch.hparams else []


def _seeds(launch: Launch) -> Iterable[Hashable]:
    return [frozenset(launch.seeds.items())] if launch.seeds else []


def _namesakes(launch: Launch) -> Iterable[Hashable]:
    """As in `first/resnet` and `second/resnet`."""
    folder, name = posixpath.split(launch.location)
    return [] if is_serial(name) else [(posixpath.dirname(folder), name)]


def _folders(launch: Launch) -> Iterable[Hashable]:
    """Its own too, since NeMo moves earlier launches into child folders."""
    return dict.fromkeys([parent_of(launch.location), launch.location])
