"""`merge`: join runs as attempts of one job. Their files are judged as if they shared a folder."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import Options
from tfrepair._base.progress import Progress
from tfrepair._base.words import some_of
from tfrepair._base.workers import Work
from tfrepair._commands.edit.command import Edited, publish, refuse_conflicts, sum_up
from tfrepair._commands.edit.edits import Edits
from tfrepair._commands.edit.task import EditRun
from tfrepair._engine.inputs import open_runs
from tfrepair._engine.pipeline import Task, process
from tfrepair._engine.publishing import open_publication
from tfrepair._engine.tasks import WriteRun, names_of
from tfrepair._format.file_names import is_event_file, names_in_order, writer_of
from tfrepair._history import RunPlan
from tfrepair._storage.base import StoredFile, relative
from tfrepair._storage.runs import SPLIT_OFF, Run

_COMPARED = 4 << 20


class Merged(NamedTuple):
    result: Edited
    members: dict[str, list[str]]  # for each run of the output, the folders that it is made of


def merge(
    paths: Sequence[str],
    out: str | None,
    options: Options,
    *,
    stitch: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Merged:
    """Write the joined runs to `out`; with None, only say what that would do."""
    edits = Edits(stitch=stitch)
    refuse_conflicts(edits, options)
    with open_runs(paths, options, progress, exact=False) as found:
        groups = _groups(found)
        runs = [_joined(name, group, groups, found[0]) for name, group in groups.items()]
        members = {name: [*map(_label, g)] for name, g in groups.items() if options.selects(name)}
        if out is None:
            outcomes = process(runs, options, EditRun(edits, _InOneFolder(names_of)), progress)
            return Merged(sum_up(outcomes, edits), members)
        with open_publication(
            out, found, options, overwrite=overwrite, gets_event_files=True
        ) as output:
            task = EditRun(edits, _InOneFolder(WriteRun(output.sink)))
            return Merged(
                publish(output, process(runs, options, task, progress, 2), edits), members
            )


@dataclass(frozen=True)
class _InOneFolder:
    """Files from different folders can have the same name."""

    write: Task[list[str]]

    def __call__(self, plan: RunPlan, work: Work) -> list[str]:
        for output in plan.outputs:
            names = [file.name for file in output.files]
            if any(earlier >= later for earlier, later in pairwise(names)):
                for file, name in zip(output.files, names_in_order(names), strict=True):
                    file.name = name
        return self.write(plan, work)


def _label(run: Run) -> str:
    return run.path if run.name == "." else f"{run.path.rstrip('/')}/{run.name}"


def _groups(found: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs to join under each name, parents first."""
    if len(found) == 1:
        raise TfrepairError(
            f"{_label(found[0])} is the only run, so there is nothing to merge; "
            "give several runs, or the folder that holds them"
        )
    groups: dict[str, list[Run]] = {}
    for run, name in zip(found, _names_within_attempts(found), strict=True):
        # What was set apart from different attempts is no one history.
        if name in groups and SPLIT_OFF.fullmatch(name):
            numbered = (f"{name.rpartition('-')[0]}-{n}" for n in count(1))
            name = next(free for free in numbered if free not in groups)
        groups.setdefault(name, []).append(run)
    if len(groups) == len(found):
        raise TfrepairError(
            f"the paths have no run in common, so there is nothing to merge: they hold "
            f"{some_of([_label(run) for run in found])}; give the runs' own folders"
        )
    for group in groups.values():
        imported = [_label(run) for run in group if any(map(_has_no_clock, run.files))]
        if len(imported) > 1:
            raise TfrepairError(
                f"{some_of(imported)} come from logs without wall times, so their attempts cannot "
                "be put in order; join the rows into one file, in order, and import that"
            )
    return dict(sorted(groups.items(), key=lambda item: (item[0] != ".", item[0].split("/"))))


def _has_no_clock(file: StoredFile) -> bool:
    """The importers count time from 1970 in every log, so two logs would seem to interleave."""
    return not is_event_file(file.base_name) or writer_of(file.base_name).host == "imported"


def _names_within_attempts(found: Sequence[Run]) -> list[str]:
    """Each PATH is an attempt; or, if there is only one, each folder in it where its runs part."""
    names = [run.name for run in found]
    paths = {run.path for run in found}
    if len(paths) == len(found):
        return names if len(set(names)) == 1 else ["."] * len(names)
    if len(paths) > 1:
        return names
    common = posixpath.commonpath(names)
    return [name.removeprefix(common).lstrip("/").partition("/")[2] or "." for name in names]


def _joined(name: str, group: Sequence[Run], groups: dict[str, list[Run]], first: Run) -> Run:
    """One run under the first PATH, from which the report spells the way to each file."""
    path = first.path
    top = next(map(_top_of, first.files), path)

    def rebased(file: StoredFile) -> StoredFile:
        if file.path == path:
            return file
        spelled = posixpath.join(_top_of(file), file.name)
        return file._replace(name=posixpath.relpath(spelled, top), path=path)

    files = sorted(map(rebased, _without_copies(group)), key=lambda f: (f.base_name, f.name))
    sidecars = {}
    for run in sorted(group, key=_last_opened):  # so the latest attempt's win
        for file in run.sidecars:
            below = file.name if run.name == "." else file.name.removeprefix(f"{run.name}/")
            sidecars[below] = file._replace(name=relative(name, below))
    children = (posixpath.split(other) for other in groups)
    return Run(
        path,
        name,
        tuple(files),
        tuple(sidecars.values()),
        tuple(finding for run in group for finding in run.findings),
        next((run.failure for run in group if run.failure), None),
        frozenset(child for parent, child in children if (parent or ".") == name),
    )


def _top_of(file: StoredFile) -> str:
    """What a file's name is relative to: its PATH, or the folder of a PATH that is the file."""
    return file.path.removesuffix(file.name) or "."


def _last_opened(run: Run) -> int:
    return max((writer_of(file.base_name).time for file in run.files), default=0)


def _without_copies(group: Sequence[Run]) -> Iterator[StoredFile]:
    """A resumed job's folder often begins as a copy of the last. The longer of two copies stays."""
    kept: dict[str, list[StoredFile]] = {}
    for file in sorted((file for run in group for file in run.files), key=lambda f: -f.size):
        namesakes = kept.setdefault(file.base_name, [])
        if not any(_begins_with(longer, file) for longer in namesakes):
            namesakes.append(file)
            yield file


def _begins_with(longer: StoredFile, file: StoredFile) -> bool:
    with closing(longer.open()) as a, closing(file.open()) as b:
        pieces = ((at, min(_COMPARED, file.size - at)) for at in range(0, file.size, _COMPARED))
        return all(a.read(*piece) == b.read(*piece) for piece in pieces)
