"""Makes one run of a job's folders, for the restart rule to cut as if they were one."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tfrepair._base.report import Finding
from tfrepair._format.file_names import writer_of
from tfrepair._history.jobs.advice import about_doubt, about_job
from tfrepair._history.jobs.grouping import Job, find_jobs
from tfrepair._history.jobs.launches import Outlined
from tfrepair._history.jobs.outline import Outline
from tfrepair._storage.base import StoredFile, relative
from tfrepair._storage.places import run_location
from tfrepair._storage.runs import Run

Key = tuple[str, str]  # a run's PATH and name


def join_runs(outlines: Iterable[tuple[Run, Outline | None]]) -> list[Run]:
    """One run for each job among those that `may_join`, and every other run as it is.

    A job takes the name of its first folder. Its files keep their names under PATH.
    """
    given = list(outlines)
    grouping = find_jobs([Outlined(run, shape) for run, shape in given if shape and run.may_join])
    runs = {(run.path, run.name): run for run, _ in given}
    for found in map(about_doubt, grouping.doubts):
        run = runs[found.path, found.run or "."]
        runs[run.path, run.name] = run._replace(findings=(*run.findings, found))
    places = {key: index for index, key in enumerate(runs)}
    for job in grouping.jobs:
        for key, members in _members_by_run(job).items():
            if members != [key] and (key in members or key not in runs):
                places.setdefault(key, places[job.launches[0].path, _any_name(job)])
                taken = runs[key].taken if key in runs else frozenset()
                runs[key] = as_one_run(*key, [runs.pop(each) for each in members], taken)
    return sorted(runs.values(), key=lambda run: (places[run.path, run.name], run.name != "."))


def _any_name(job: Job) -> str:
    return list(job.launches[0].parts.values())[-1].run.name


def _members_by_run(job: Job) -> dict[Key, list[Key]]:
    first = job.launches[0]
    members: dict[Key, list[Key]] = {}
    for launch in job.launches:
        for part, (run, _) in launch.parts.items():
            name = first.name if part == "." else relative(first.name, part)
            members.setdefault((first.path, name), []).append((run.path, run.name))
    return members


def resumed_elsewhere(outlines: Iterable[tuple[Run, Outline | None]]) -> Iterator[Finding]:
    """For runs that are not being joined: a finding for each job, on its latest launch."""
    grouping = find_jobs([Outlined(run, shape) for run, shape in outlines if shape])
    yield from map(about_job, grouping.jobs)
    yield from (about_doubt(doubt) for doubt in grouping.doubts if doubt.cause == "rivals")


def as_one_run(path: str, name: str, members: Sequence[Run], taken: frozenset[str]) -> Run:
    """The run `name` under `path`, from which its report spells the way to each file."""
    own = (file for run in members for file in run.files if file.path == path)
    top = next(map(_top_of, own), path)

    def rebased(file: StoredFile) -> StoredFile:
        if file.path == path:
            return file
        spelled = posixpath.join(_top_of(file), file.name)
        return file._replace(name=posixpath.relpath(spelled, top), path=path)

    files = [rebased(file) for run in members for file in run.files]
    is_one_path = all(run.path == path for run in members)
    folders = tuple(r.name if is_one_path else run_location(r.path, r.name) for r in members)
    sidecars = {}
    for run in sorted(members, key=_last_opened):  # so the latest launch's win
        for file in run.sidecars:
            below = file.name.removeprefix(relative(run.name, ""))
            moved = relative(name, below) if run.name == "." or below != file.name else below
            sidecars[moved] = file._replace(name=moved)
    return Run(
        path,
        name,
        tuple(sorted(files, key=lambda file: (file.base_name, file.name))),
        tuple(sidecars.values()),
        tuple(replace(found, run=name) for run in members for found in run.findings),
        next((run.failure for run in members if run.failure), None),
        taken,
        treatments={
            rebased(file).name: run.treatments[file.name]
            for run in members
            for file in run.files
            if file.name in run.treatments
        },
        joined=folders if folders != (name,) else (),
        may_join=True,
    )


def _top_of(file: StoredFile) -> str:
    """What a file's name is relative to: its PATH, or the folder of a PATH that is the file."""
    return file.path.removesuffix(file.name) or "."


def _last_opened(run: Run) -> int:
    return max((writer_of(file.base_name).time for file in run.files), default=0)
