"""Chooses how OUT is written."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager

from tfrepair._logdir import Run
from tfrepair._options import PathLike
from tfrepair._output.base import Output
from tfrepair._output.local import open_local_output


def open_output(
    out: PathLike, *, runs: Sequence[Run], overwrite: bool, gets_event_files: bool
) -> AbstractContextManager[Output]:
    """Refuses an OUT that is unsafe. Nothing appears in it unless `publish` is called."""
    return open_local_output(os.fspath(out), runs, overwrite, gets_event_files)
