"""Finds the processes on this machine that have given files open for writing."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from tfrepair._format.file_names import is_event_file

_PATHS_PER_CALL = 200


def writers_of(paths: Iterable[str]) -> dict[str, str]:
    """For each path that is open for writing, why it cannot be replaced."""
    identities = {path: _identity(path) for path in paths if os.path.exists(path)}
    if not identities:
        return {}
    real = {os.path.realpath(path) for path in identities}
    found = dict(_by_proc(real) if os.path.isdir("/proc/self/fd") else _by_lsof(sorted(real)))
    return {
        path: f"{path}: {found[identity]} still has it open for writing; wait for the job to end"
        for path, identity in identities.items()
        if identity in found
    }


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _by_proc(real: set[str]) -> Iterator[tuple[tuple[int, int], str]]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            links = [f"/proc/{pid}/fd/{number}" for number in os.listdir(f"/proc/{pid}/fd")]
        except OSError:  # it has ended, or is another user's
            continue
        for link in links:
            with suppress(OSError):
                # Names come first, since looking at a file on a dead network mount blocks.
                target = os.readlink(link)
                if (is_event_file(target) or target in real) and os.lstat(
                    link
                ).st_mode & stat.S_IWUSR:
                    with open(f"/proc/{pid}/comm", errors="replace") as name:
                        yield _identity(link), f"process {pid} ({name.read().strip()})"


def _by_lsof(real: list[str]) -> Iterator[tuple[tuple[int, int], str]]:
    """For systems without /proc, such as macOS. Windows itself refuses to rename an open file."""
    import subprocess

    lsof = shutil.which("lsof")
    if lsof is None:
        return
    for at in range(0, len(real), _PATHS_PER_CALL):
        command = [lsof, "-w", "-F", "pcan", "--", *real[at : at + _PATHS_PER_CALL]]
        fields: dict[str, str] = {}
        for line in subprocess.run(command, capture_output=True, check=False).stdout.splitlines():
            key, value = os.fsdecode(line[:1]), os.fsdecode(line[1:])
            fields[key] = value
            if key == "n" and fields.get("a") in ("w", "u") and os.path.exists(value):
                yield _identity(value), f"process {fields['p']} ({fields['c']})"
