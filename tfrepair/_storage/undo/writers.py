"""Finds the processes on this machine that are still writing to given files."""

import os
import re
import shutil
import socket
import stat
import threading
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

from tfrepair._format.file_names import is_event_file, writer_of

_PATHS_PER_CALL = 200
_KEPT_OPEN = re.compile(r"\.(v2|0\d{5})$")  # the names that TensorFlow's writer and ours give
_START_SLACK_SECONDS = 5  # a name's time is cut to whole seconds, and so is the time of the boot
_GIVEN_UP_SECONDS = 24 * 3600  # a notebook's kernel can outlive its last writer by weeks


def writers_of(paths: Iterable[str], idle: Container[str] = ()) -> dict[str, str]:
    """For each path that a job is writing to, why it cannot be replaced.

    One of `idle` counts only if it is open: that its maker still runs is not enough.
    """
    identities = {path: _identity(path) for path in paths if os.path.exists(path)}
    if not identities:
        return {}
    real = {os.path.realpath(path) for path in identities}
    holders = dict(_by_proc(real) if os.path.isdir("/proc/self/fd") else _by_lsof(sorted(real)))
    reasons = {}
    for path, identity in identities.items():
        if identity in holders:
            reasons[path] = f"{holders[identity]} still has it open for writing"
        elif path not in idle and (maker := _running_maker(path)):
            reasons[path] = f"{maker} made it, and is still running"
    return {path: f"{path}: {why}; wait for the job to end" for path, why in reasons.items()}


def _running_maker(path: str) -> str | None:
    """TensorBoard's own writer, which PyTorch uses, has its file open only during each write."""
    writer = writer_of(os.path.basename(path))
    if not writer.pid or writer.host != socket.gethostname() or _KEPT_OPEN.search(path):
        return None
    if os.path.getmtime(path) < time.time() - _GIVEN_UP_SECONDS:
        return None
    if writer.pid == os.getpid() and not _has_open_writer():
        return None
    import psutil

    with suppress(psutil.Error, OverflowError):
        process = psutil.Process(writer.pid)
        is_reused = process.create_time() > writer.time + _START_SLACK_SECONDS
        # A container can share our host name, and its low pids then name our system's processes.
        command = " ".join(process.cmdline())
        is_system = not command or (writer.pid == 1 and "python" not in command)
        if not is_reused and not is_system:
            return f"process {writer.pid} ({process.name()})"
    return None


def _has_open_writer() -> bool:
    """In this process. TensorBoard's writer runs a thread until it is closed."""
    modules = (type(thread).__module__ for thread in threading.enumerate())
    return any(module.startswith("tensorboard.summary.writer") for module in modules)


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
