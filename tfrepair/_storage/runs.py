"""Finds the runs under a path, as TensorBoard does: any folder with a `tfevents` file is one."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import Treatment
from tfrepair._base.report import Finding, finding
from tfrepair._base.words import counted
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.base import Entry, Folder, Store, StoredFile, relative
from tfrepair._storage.stores import store_for
from tfrepair._storage.urls import shown

PROJECTOR_CONFIG = "projector_config.pbtxt"
_SIDECARS = ("hparams.yaml", PROJECTOR_CONFIG)
_PROJECTOR_PATH = re.compile(rb"""\b(?:tensor|metadata|image|bookmarks)_path\s*:\s*(["'])(.+?)\1""")
_MAX_PROJECTOR_CONFIG = 64 << 20
_PLUGIN_FOLDER = re.compile(r"(?:(.*?)/)??plugins/([^/]+)")
# The child runs that values are set aside in.
SPLIT_OFF = re.compile(r"(?:(.*)/)?((?:attempt|branch|orphans)-\d+|strays(?:-\d+)?)", re.DOTALL)
# In a run's folder only while its files are being swapped.
UNFINISHED = ".tfrepair-unfinished.json"
_UNFINISHED_MESSAGE = (
    "an in-place change is under way here, or was interrupted; "
    "run that command again, or `tfrepair undo`, to settle it"
)


class Run(NamedTuple):
    path: str  # the argument, as given
    name: str  # relative to it; "." for the top folder
    files: tuple[StoredFile, ...]  # in the order of their names
    sidecars: tuple[StoredFile, ...] = ()  # what TensorBoard needs beside the events
    findings: tuple[Finding, ...] = ()  # known before any file is read
    failure: str | None = None  # why it cannot be read at all
    taken: frozenset[str] = frozenset()  # its child folders that match SPLIT_OFF
    one_writer: bool = False  # its format has no side processes, and one step axis
    # For an imported log: takes its plan, and gives one that speaks of the user's own lines.
    source_map: Callable[[Any], Any] | None = None
    treatments: Mapping[str, Treatment] = {}  # by the name of a file
    joined: tuple[str, ...] = ()  # the folders that it is made of, if several
    may_join: bool = False  # --join, or the tfrepair.toml of its PATH, lets it become part of a job

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def find_runs(paths: Sequence[str]) -> list[Run]:
    """Raises TfrepairError if a path is missing, or has no event files."""
    if not paths:
        raise TfrepairError("no path was given")
    runs: list[Run] = []
    loose: dict[str, list[tuple[str, Store, str]]] = {}
    for given in dict.fromkeys(paths):
        store, location = store_for(given)
        path = shown(given)
        if store.is_folder(location):
            runs += _runs_under(path, store, location)
        else:
            folder = posixpath.normpath(store.split(location)[0])
            loose.setdefault(folder, []).append((path, store, location))
    return runs + [_run_of_files(files) for files in loose.values()]


def _is_wanted(folder: str, name: str) -> bool:
    return is_event_file(name) or name in (*_SIDECARS, UNFINISHED) or "plugins/" in folder


def _runs_under(path: str, store: Store, location: str) -> list[Run]:
    def stored(folder: str, entry: Entry) -> StoredFile:
        name = relative(folder, entry.name)
        return StoredFile(store, store.join(location, name), name, entry.size, entry.identity, path)

    runs: dict[str, Run] = {}
    extras: list[StoredFile] = []
    skipped: list[Folder] = []
    taken: dict[str, set[str]] = {}
    for folder in store.walk(location, _is_wanted):
        if folder.failure and folder.name == ".":
            raise TfrepairError(folder.failure)
        if folder.skipped:
            skipped.append(folder)
        if match := SPLIT_OFF.fullmatch(folder.name):
            taken.setdefault(match[1] or ".", set()).add(match[2])
        files: list[StoredFile] = []
        findings = []
        failure = folder.failure
        for entry in folder.entries:
            if entry.name == UNFINISHED:
                failure = f"{store.join(location, folder.name)}: {_UNFINISHED_MESSAGE}"
            elif not entry.problem:
                (files if is_event_file(entry.name) else extras).append(stored(folder.name, entry))
            elif is_event_file(entry.name):
                message = f"it is {entry.problem}, so it was not read"
                name = relative(folder.name, entry.name)
                findings.append(
                    finding("not-an-event-file", message, path=path, run=folder.name, file=name)
                )
        if files or findings or failure:
            runs[folder.name] = Run(path, folder.name, tuple(files), (), tuple(findings), failure)
    if not any(run.files for run in runs.values()):
        raise TfrepairError(_why_no_files(path, runs.values(), skipped))

    for name, names in taken.items():
        if name in runs:
            runs[name] = runs[name]._replace(taken=frozenset(names))
    for folder in skipped:
        run = _nearest(runs, folder.name)
        message = f"{folder.skipped}, so it was not entered"
        note = finding("skipped-path", message, path=path, run=run.name, file=folder.name)
        runs[run.name] = run._replace(findings=(*run.findings, note))
    sidecars: dict[str, dict[str, StoredFile]] = {}
    for file in _sidecars(extras, runs, location):
        sidecars.setdefault(_nearest(runs, file.name).name, {})[file.name] = file
    for name, files_by_name in sidecars.items():
        runs[name] = runs[name]._replace(sidecars=tuple(files_by_name.values()))
    return list(runs.values())


def _why_no_files(path: str, runs: Iterable[Run], skipped: Sequence[Folder]) -> str:
    hints = [run.failure or f"{run.findings[0].file}: {run.findings[0].message}" for run in runs]
    hints += [f"{folder.name}: {folder.skipped}" for folder in skipped]
    hint = hints[0] if hints else "their names contain 'tfevents'"
    return f"{path}: no event files here or below ({hint})"


def _nearest(runs: dict[str, Run], name: str) -> Run:
    """The run that a file belongs with: the closest one above it, else the first."""
    while name != ".":
        name = posixpath.dirname(name) or "."
        if name in runs:
            return runs[name]
    return next(iter(runs.values()))


def _sidecars(extras: list[StoredFile], runs: dict[str, Run], root: str) -> Iterator[StoredFile]:
    for file in extras:
        folder = posixpath.dirname(file.name) or "."
        if plugin := _PLUGIN_FOLDER.match(folder):
            # Other `plugins` folders are source code that was saved beside the logs.
            if (plugin[1] or ".") in runs or not plugin[1] or plugin[2] == "profile":
                yield file
        elif file.base_name == PROJECTOR_CONFIG:
            yield file
            yield from _projector_files(file, root)
        elif file.base_name in _SIDECARS and folder in runs:
            yield file


def _projector_files(config: StoredFile, root: str) -> Iterator[StoredFile]:
    """The tensors, labels and sprites that a projector config names, where they lie under PATH."""
    try:
        text = config.read(0, min(config.size, _MAX_PROJECTOR_CONFIG))
    except TfrepairError:
        return  # copying the config itself fails in the same way, and says so
    for _, spelled in _PROJECTOR_PATH.findall(text):
        # Text format escapes bytes as C does.
        target = os.fsdecode(spelled.decode("unicode_escape", "ignore").encode("latin-1", "ignore"))
        name = posixpath.normpath(posixpath.join(posixpath.dirname(config.name), target))
        if name.startswith(("/", "../")) or "\0" in name or is_event_file(name):
            continue
        location = config.store.join(root, name)
        entry = config.store.entry(location)
        if entry.identity is not None:
            yield StoredFile(config.store, location, name, entry.size, entry.identity, config.path)


def _run_of_files(given: list[tuple[str, Store, str]]) -> Run:
    files: dict[str, StoredFile] = {}
    for path, store, location in given:
        entry = store.entry(location)
        if entry.problem:
            raise TfrepairError(f"{path}: it is {entry.problem}, not an event file or a folder")
        if not is_event_file(entry.name):
            raise TfrepairError(f"{path}: not an event file, since its name lacks 'tfevents'")
        files[entry.name] = StoredFile(
            store, location, entry.name, entry.size, entry.identity, path
        )
    path, store, location = given[0]
    home = store.split(location)[0]
    beside = [e.name for folder in store.walk(home, _is_wanted, False) for e in folder.entries]
    if UNFINISHED in beside:
        raise TfrepairError(f"{home}: {_UNFINISHED_MESSAGE}")
    missing = sum(is_event_file(name) and name not in files for name in beside)
    message = (
        f"judged without {counted(missing, 'other event file')} in its folder, "
        "so a restart may be missed; give the folder instead"
    )
    partial = finding("partial-run", message, path=path, run=".", count=missing)
    ordered = tuple(files[name] for name in sorted(files))
    return Run(path, ".", ordered, findings=(partial,) if missing else ())
