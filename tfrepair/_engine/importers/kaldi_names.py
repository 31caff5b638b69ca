"""Recognises a Kaldi experiment by its file names. It needs no numpy, so `check` can use it."""

import os
import re

KALDI_LOG = re.compile(
    r"(progress|compute_prob_(?:train|valid)|diagnostic_(?:train|heldout)|train(?=\.\d+\.\d))"
    r"\.(\d{1,9})(?:\.\d+)?\.(?i:log)"
)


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
