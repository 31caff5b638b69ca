"""Finds the hyperparameters of runs whose writer logged them in another folder."""

import posixpath
import re
from collections.abc import Mapping

from tfrepair._commands.read.frames import Hparams
from tfrepair._storage.base import parent_of
from tfrepair._storage.runs import SPLIT_OFF

_TIMESTAMP = re.compile(r"\d{10}\.\d+")  # as PyTorch's `add_hparams` names its child run


def with_relatives(own: Mapping[str, Hparams]) -> dict[str, Hparams]:
    """For the runs of one path, given those that each logged itself.

    A run with none takes those of its `add_hparams` children, or else of the nearest run above it
    that has some: Keras logs a trial's curves in `train` and `validation`. Values that were set
    aside are no part of the trial, so their runs take nothing.
    """
    found = dict(own)
    for run in sorted(own):
        parent, name = posixpath.split(run)
        if _TIMESTAMP.fullmatch(name) and not own.get(parent := parent or "."):
            found[parent] = {**own[run], **found.get(parent, {})}

    def nearest(run: str) -> Hparams:
        while not found.get(run) and run != "." and not SPLIT_OFF.fullmatch(run):
            run = parent_of(run)
        return dict(found.get(run, {}))

    return {run: nearest(run) for run in own}
