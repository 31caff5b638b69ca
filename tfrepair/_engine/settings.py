"""What a person says of the logs: `--join` and `--treat`, or `tfrepair.toml` at the top of PATH."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from tfrepair._base.errors import ArgumentError, TfrepairError
from tfrepair._base.options import Options, Treatment, treatment_of
from tfrepair._base.toml import MAX_SIZE, parse_toml
from tfrepair._base.words import quoted
from tfrepair._format.file_names import AS_IS
from tfrepair._storage.base import StoredFile
from tfrepair._storage.runs import Run
from tfrepair._storage.stores import store_for
from tfrepair._storage.urls import shown

SETTINGS_FILE = "tfrepair.toml"

Verdicts = tuple[tuple[str, Treatment], ...]  # each with its glob; the last that matches counts


class Settings(NamedTuple):
    """What one PATH's `tfrepair.toml` says."""

    file: StoredFile | None = None
    join: bool = False
    treat: Verdicts = ()


def read_settings(given: str) -> Settings:
    """Raises TfrepairError if the file is there, but cannot be read or understood."""
    store, top = store_for(given)
    if not store.is_folder(top):
        return Settings()
    location = store.join(top, SETTINGS_FILE)
    entry = store.entry(location)
    if entry.problem:
        raise TfrepairError(f"{location}: it is {entry.problem}")
    if entry.identity is None:
        return Settings()
    file = StoredFile(store, location, SETTINGS_FILE, entry.size, entry.identity, shown(given))
    data = file.read(0, min(file.size, MAX_SIZE + 1))
    try:
        return Settings(file, *_understood(parse_toml(data)))
    except TfrepairError as error:
        raise TfrepairError(f"{location}: {error}") from None


def _understood(document: dict[str, Any]) -> tuple[bool, Verdicts]:
    for key in document:
        if key not in ("join", "treat"):
            raise TfrepairError(f"there is no setting {quoted(key)}, only join and [treat]")
    join, treat = document.get("join", False), document.get("treat", {})
    if not isinstance(join, bool):
        raise TfrepairError(f"join must be true or false, without quotes, not {join!r}")
    if not isinstance(treat, dict):
        raise TfrepairError('treat must be a table, with lines such as "*.123.0" = "rerun"')
    for glob, verdict in treat.items():
        if glob == "join" and isinstance(verdict, bool):
            raise TfrepairError("join must stand above [treat]")
        if isinstance(verdict, dict):  # TOML splits a bare key at its dots
            raise TfrepairError(f"put the glob that begins with {quoted(glob)} in quotes")
    return join, tuple((glob, treatment_of(verdict)) for glob, verdict in treat.items())


def with_settings(
    runs: Sequence[Run],
    paths: Sequence[str],
    options: Options,
    *,
    wait: bool = False,
    carry: bool = False,
) -> list[Run]:
    """The runs under `paths`, with their `treatments` and `may_join`. Options win over the file.

    The mark that `edit` leaves in a file's name wins over both, since it changed the file's steps.
    A glob that matches nothing is refused, unless the caller can `wait` for its file to appear.
    `carry` makes the file a sidecar, so that a copy of the logs has it too.
    """
    runs = [_with_marks(run) for run in runs]
    settings = {shown(given): read_settings(given) for given in paths}
    if not (options.join or options.treat or any(each.file for each in settings.values())):
        return runs
    matched: set[str] = set()
    settled = [_settle(run, settings.get(run.path, Settings()), options, matched) for run in runs]
    unmatched = next(_unmatched(settings, options, matched), None)
    if unmatched and not wait:
        _refuse(unmatched, runs, paths)
    for file in (each.file for each in settings.values() if each.file and carry):
        _add_sidecar(settled, file, options)
    return settled


def refuse_join(given: str, options: Options) -> None:
    """For a change in place. Raises ArgumentError if the options or the file ask for a join."""
    settings = read_settings(given)
    if options.join or (options.join is None and settings.join):
        asker = "--join" if options.join else f"join = true in {SETTINGS_FILE}"
        raise ArgumentError(
            f"{asker} cannot go with --in-place: it would move event files out of the folders "
            "that their checkpoints lie in and their jobs write to; use -o OUT, "
            "or --no-join to repair each folder by itself"
        )


def _with_marks(run: Run) -> Run:
    marks = {file.name: Treatment("side") for file in run.files if file.name.endswith(AS_IS)}
    return run._replace(treatments=marks) if marks else run


def _settle(run: Run, settings: Settings, options: Options, matched: set[str]) -> Run:
    treatments = {}
    for glob, treatment in (*settings.treat, *options.treat):
        pattern = glob.removeprefix("./")
        for file in run.files:
            if file.name == pattern or fnmatchcase(file.name, pattern):
                treatments[file.name] = treatment
                matched.add(glob)
    may_join = settings.join if options.join is None else options.join
    return run._replace(treatments={**treatments, **run.treatments}, may_join=may_join)


def _unmatched(settings: dict[str, Settings], options: Options, matched: set[str]) -> Iterator[str]:
    yield from (f"--treat {quoted(glob)}" for glob, _ in options.treat if glob not in matched)
    for file, _, treat in settings.values():
        for glob, _ in treat:
            if file and glob not in matched:
                yield f"{file.location}: {quoted(glob)}"


def _refuse(glob: str, runs: Sequence[Run], paths: Sequence[str]) -> None:
    """A repair moves, renames and drops files, so in its output a glob may have done its work."""
    message = f"{glob} matches no event file"
    if any(_was_repaired(given, runs) for given in paths):
        import logging

        logging.getLogger("tfrepair").warning("%s; a repair may have moved it", message)
        return
    example = next((file.name for run in reversed(runs) for file in run.files), "")
    raise TfrepairError(f"{message}; a glob must match a whole path, such as {quoted(example)}")


def _was_repaired(given: str, runs: Sequence[Run]) -> bool:
    from tfrepair._storage.output import manifest
    from tfrepair._storage.undo.record import UNDO_FOLDER

    store, top = store_for(given)
    if store.is_folder(top) and store.entry(store.join(top, manifest.NAME)).identity is not None:
        return True
    folders = (os.path.dirname(run.files[0].location) for run in runs if run.files)
    return any(os.path.isdir(os.path.join(folder, UNDO_FOLDER)) for folder in folders)


def _add_sidecar(runs: list[Run], file: StoredFile, options: Options) -> None:
    for index, run in enumerate(runs):
        if run.path == file.path and run.files and options.selects(run.name):
            runs[index] = run._replace(sidecars=(*run.sidecars, file))
            return
