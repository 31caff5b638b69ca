"""Follows a log directory that is still being written."""

import posixpath
from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import Options
from tfrepair._history import (
    FileScan,
    IncrementalScan,
    RunPlan,
    families_of,
    plan_run,
    purge_family,
)
from tfrepair._storage.base import StoredFile
from tfrepair._storage.listing import Listing, Stamp
from tfrepair._storage.runs import Run

HOLE_SECONDS = 4.0  # how long a run is held back for NFS to fill in zeros between its records
FAILURES = (TfrepairError, OSError, MemoryError)


class Changes(NamedTuple):
    """Names are those of runs in the input. A plan replaces all the outputs of its last one."""

    changed: list[RunPlan]
    vanished: list[str]
    failed: dict[str, str]  # why; such a run keeps its last plan, and every poll tries it again


class Follower:
    """Each `poll` reads the bytes that are new. Plans stay usable while later polls go on."""

    def __init__(self, path: str, options: Options) -> None:
        self._options = options
        self._listing = Listing(path)
        self._trails: dict[str, dict[str, IncrementalScan]] = {}  # by run, then by file
        self._planned: dict[str, object] = {}  # what each run's family looked like then
        self._held_since: dict[str, float] = {}
        self._is_first, self._is_behind = True, False

    @property
    def runs(self) -> Sequence[Run]:
        """Every run at the last poll, also those that the options do not select."""
        return self._listing.runs

    def poll(self) -> Changes:
        """What has changed since the last poll; at the first, every run.

        Raises TfrepairError if PATH cannot be listed or has no event files. Nothing vanishes then,
        since a file system that is not mounted looks the same, and polling can go on.
        """
        changes = Changes([], [], {})
        if not self._listing.refresh() and not self._is_behind:
            return changes
        for family in families_of(self.runs):
            if any(self._options.selects(run.name) for run in family):
                look = [self._look_of(run) for run in family]
                if any(self._planned.get(run.name) != look for run in family):
                    self._follow(family, look, changes)
        present = {run.name for run in self.runs}
        unlisted = {run.name for run in self.runs if run.failure}
        for name in sorted(self._trails.keys() - present):
            if not is_below(name, unlisted):
                for table in (self._trails, self._planned, self._held_since):
                    table.pop(name, None)
                if self._options.selects(name):
                    changes.vanished.append(name)
        self._is_first, self._is_behind = False, bool(changes.failed or self._held_since)
        return changes

    def plan_again(self, name: str) -> None:
        """Make the next poll return this run, as for a caller that could not use its last plan."""
        self._planned.pop(name, None)
        self._is_behind = True

    def stamp_of(self, file: StoredFile) -> Stamp | None:
        """What changes whenever a file of the last poll does."""
        return self._listing.stamps[file.location]

    def _look_of(self, run: Run) -> object:
        stamps = [(file.name, self.stamp_of(file)) for file in (*run.files, *run.sidecars)]
        return run.name, stamps, run.findings, run.failure, run.taken

    def _follow(self, family: Sequence[Run], look: object, changes: Changes) -> None:
        scanned = []
        failed = {}
        for run in family:
            try:
                scanned.append((run, self._scan(run)))
            except FAILURES as error:
                failed[run.name] = explain(error)
                self._held_since.pop(run.name, None)
        held = [run for run, _ in scanned if self._is_held(run.name)]
        if not held:
            try:
                states = purge_family(scanned, self._options)
                selected = [state for state in states if self._options.selects(state.run.name)]
                changes.changed.extend([plan_run(state, self._options) for state in selected])
            except FAILURES as error:
                failed.update((run.name, explain(error)) for run, _ in scanned)
            for run in family:
                self._planned[run.name] = None if failed else look
        changes.failed.update(failed)

    def _scan(self, run: Run) -> list[FileScan]:
        if run.failure:
            raise TfrepairError(run.failure)
        # Taken out first: a scan that fails half-way is of no further use.
        known, self._trails[run.name] = self._trails.get(run.name, {}), {}
        trails = {file.name: known.get(file.name) or IncrementalScan(file) for file in run.files}
        for file in run.files:
            trail = trails[file.name]
            holes = set(trail.holes)
            trail.follow(file, self.stamp_of(file), self._options.jobs)
            if trail.holes - holes and not self._is_first:
                self._held_since.setdefault(run.name, monotonic())
        self._trails[run.name] = trails
        return [trail.scan for trail in trails.values()]

    def _is_held(self, name: str) -> bool:
        if name not in self._held_since:
            return False
        has_holes = any(trail.holes for trail in self._trails[name].values())
        if has_holes and monotonic() < self._held_since[name] + HOLE_SECONDS:
            return True
        del self._held_since[name]
        return False


def is_below(name: str, folders: set[str]) -> bool:
    while name != ".":
        name = posixpath.dirname(name) or "."
        if name in folders:
            return True
    return False
