"""Turns what a caller gave as PATH into runs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tfrepair._logdir import Run, find_runs
from tfrepair._options import PathLike


@contextmanager
def open_runs(paths: PathLike | Iterable[PathLike]) -> Iterator[list[Run]]:
    """The runs under `paths`, which can be read until the context ends."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    yield find_runs([os.fspath(path) for path in given])
