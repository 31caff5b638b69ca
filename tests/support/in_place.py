"""What the tests of in-place changes and `undo` share."""

import os
import shutil

from support.logs import write_attempt


def resumed(folder):
    """Steps 15 to 19 of the first file are orphans."""
    return write_attempt(folder, range(20), 0), write_attempt(folder, range(15, 30), 100)


def failures(report):
    return {f.run: f.message for f in report.findings if f.id == "run-failed"}


def own_files(folder):
    return sorted(path for path in folder.rglob("*") if ".tfrepair" in str(path))


def writable_copy(source, target):
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o755)
    return target
