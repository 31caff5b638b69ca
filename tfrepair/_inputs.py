"""Turns what a caller gave as PATH into runs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from tfrepair._errors import TfrepairError
from tfrepair._logdir import Run, find_runs, is_event_file
from tfrepair._options import PathLike
from tfrepair._progress import Progress
from tfrepair._storage.stores import store_for

KALDI_LOG = re.compile(
    r"(progress|compute_prob_train|compute_prob_valid|train(?=\.\d+\.\d))\.(\d{1,9})(?:\.\d+)?\.(?i:log)"
)


@contextmanager
def open_runs(
    paths: PathLike | Iterable[PathLike], progress: Progress | None = None, *, exact: bool = True
) -> Iterator[list[Run]]:
    """The runs under `paths`, which can be read until the context ends.

    The other two matter only to logs of other formats. `progress` is called while one is read.
    A caller that writes event files turns `exact` off, since TensorBoard shows only float32.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = dict.fromkeys(os.fspath(path) for path in given)
    others = dict.fromkeys(filter(is_imported, names))
    logs = [name for name in names if name not in others]
    runs = find_runs(logs) if logs or not others else []
    with ExitStack() as stack:
        for path in others:
            from tfrepair._imports.sources import open_imported

            imported = stack.enter_context(open_imported(path, exact=exact, progress=progress))
            runs.append(imported.run)
        yield runs


def is_imported(path: str) -> bool:
    """Whether `path` is for an importer: a file that is no event file, or a Kaldi experiment."""
    if is_event_file(os.path.basename(path)):
        return False
    try:
        store, location = store_for(path)
        if not store.is_folder(location):
            return not store.entry(location).problem
        if kaldi_log_folder(location) is None:
            return False
        folders = store.walk(location, lambda _, name: is_event_file(name))
        return not any(folder.entries for folder in folders)
    except TfrepairError:
        return False  # looking for event files there fails in the same way, and says so


def kaldi_log_folder(path: str) -> str | None:
    """The folder with Kaldi's logs, if `path` is an experiment on a local disk or its `log`."""
    is_log = os.path.basename(os.path.abspath(path)) == "log"
    for folder in (os.path.join(path, "log"), *([path] if is_log else [])):
        try:
            with os.scandir(folder) as entries:
                if any(KALDI_LOG.fullmatch(entry.name) for entry in entries):
                    return folder
        except (OSError, ValueError):
            continue
    return None
