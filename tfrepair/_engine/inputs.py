"""Turns what a caller gave as PATH into runs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import Options, PathLike
from tfrepair._base.progress import Progress
from tfrepair._engine.importers.kaldi_names import kaldi_log_folder
from tfrepair._engine.settings import with_settings
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.runs import Run, find_runs
from tfrepair._storage.stores import store_for


@contextmanager
def open_runs(
    paths: PathLike | Iterable[PathLike],
    options: Options,
    progress: Progress | None = None,
    *,
    exact: bool = True,
    carry_settings: bool = False,
) -> Iterator[list[Run]]:
    """The runs under `paths`, which can be read until the context ends.

    `progress` and `exact` matter only to logs of other formats. The first is called while one is
    read. A caller that writes event files turns `exact` off: TensorBoard shows only float32.
    `carry_settings` makes `tfrepair.toml` a sidecar, for a copy in which its verdicts still hold.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    names = dict.fromkeys(os.fspath(path) for path in given)
    others = dict.fromkeys(filter(is_imported, names))
    logs = [name for name in names if name not in others]
    runs = find_runs(logs) if logs or not others else []
    with ExitStack() as stack:
        for path in others:
            from tfrepair._engine.importers.sources import open_imported

            imported = stack.enter_context(
                open_imported(path, options, exact=exact, progress=progress)
            )
            runs.append(imported.run)
        yield with_settings(runs, logs, options, carry=carry_settings)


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
