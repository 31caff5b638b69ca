"""Breaks an in-place command at each of its file operations in turn, and checks what is left.

Run as `python faults.py COMMAND FAULT LOGS SCRATCH`. It forks for every trial, which is unsafe in
a process that has TensorBoard's threads. Python's audit hook finds the operations, so a new one in
tfrepair is covered without a change here.
"""

import errno
import os
import shutil
import signal
import sys
import traceback
from itertools import count
from pathlib import Path

import tfrepair
from tfrepair import undo
from tfrepair._base.options import options
from tfrepair._engine.in_place.change import repair_in_place

CHANGING = {"rename", "mkdir", "rmdir", "remove", "link", "chmod", "chown", "setxattr", "truncate"}
DONE, REFUSED, NOT_REACHED, CRASHED = 0, 2, 5, 6


def repair(logs):
    report, _ = repair_in_place(str(logs), options(jobs=1)._replace(keep_orphans=True))
    if any(finding.id == "run-failed" for finding in report.findings):
        raise tfrepair.TfrepairError("a run failed")


def discard(logs):
    undo(logs, discard=True)


COMMANDS = {"repair": repair, "undo": undo, "discard": discard}


def snapshot(logs):
    """All that a user would see: folders, and each file's bytes and mode."""
    return {
        str(path.relative_to(logs)): (path.is_file() and path.read_bytes(), path.stat().st_mode)
        for path in logs.rglob("*")
        if ".tfrepair" not in str(path.relative_to(logs))
    }


def by_run(files):
    runs = {}
    for name, content in files.items():
        runs.setdefault(name.split("/")[0], {})[name] = content
    return runs


def arm(fault, at):
    """Returns a function that tells whether the fault has struck."""
    seen = 0

    def operation():
        nonlocal seen
        seen += 1
        if seen == at and fault in ("kill", "interrupt"):
            signal.raise_signal(signal.SIGKILL if fault == "kill" else signal.SIGINT)
        elif seen == at or (seen > at and fault == "stays-full"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def audit(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event.removeprefix("os.") in CHANGING:
            operation()

    def sendfile(*arguments, real=os.sendfile):
        operation()
        return real(*arguments)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.fsync, os.sendfile = lambda _: operation(), sendfile
    sys.addaudithook(audit)
    return lambda: seen >= at


def run_with_fault(command, logs, fault, at):
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status != CRASHED
        return status
    has_struck = arm(fault, at)
    try:
        COMMANDS[command](logs)
        os._exit(DONE if has_struck() else NOT_REACHED)
    except (tfrepair.TfrepairError, KeyboardInterrupt):
        os._exit(REFUSED)
    except BaseException:
        traceback.print_exc()
        os._exit(CRASHED)


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    return Path(shutil.copytree(source, target))


def undo_all(logs):
    for _ in range(3):
        try:
            undo(str(logs))
        except tfrepair.TfrepairError as error:
            assert "nothing to undo" in str(error), error
            return


def check_what_is_left(logs, scratch, before, after, can_undo):
    hidden = [p for p in logs.rglob("*tfevents*") if ".tfrepair" in str(p.relative_to(logs))]
    assert not hidden, hidden
    # A reader judges a run only if it is whole, and changes nothing.
    left = snapshot(logs)
    try:
        failed = {f.run for f in tfrepair.check(logs, jobs=1).findings if f.id == "run-failed"}
    except tfrepair.TfrepairError as error:
        assert "interrupted" in str(error), error
        failed = set(by_run(left))
    assert snapshot(logs) == left
    for run in by_run(left).keys() - {name.split("/")[0] for name in failed}:
        assert by_run(left)[run] in (by_run(before)[run], by_run(after)[run]), run

    again = copy(logs, scratch / "again")
    repair(again)
    assert snapshot(again) == after
    if can_undo:
        for folder in (logs, again):
            undo_all(folder)
            assert snapshot(folder) == before
            assert not list(folder.rglob(".tfrepair*"))
    else:
        discard(str(logs))
        assert snapshot(logs) == after
        assert not list(logs.rglob(".tfrepair*"))


def main(command, fault, original, scratch):
    os.fsync = lambda _: None  # only a power cut needs it, and it is slow
    start = copy(original, scratch / "start")
    before = snapshot(start)
    repair(repaired := copy(start, scratch / "repaired"))
    after = snapshot(repaired)
    assert after != before
    if command == "recover":  # from a kill with some files moved, and some not
        for at in count(1):
            run_with_fault("repair", copy(original, start), "kill", at)
            if len(list(start.rglob("original-*"))) > 3:
                break
        command = "repair"
    elif command != "repair":
        start = repaired
    for at in count(1):
        logs = copy(start, scratch / "logs")
        status = run_with_fault(command, logs, fault, at)
        if status in (DONE, NOT_REACHED):
            assert snapshot(logs) == (before if command == "undo" else after), at
        if status == NOT_REACHED:
            return at - 1
        if fault == "interrupt":
            assert snapshot(logs) in (before, after), at
        try:
            check_what_is_left(logs, scratch, before, after, can_undo=command != "discard")
        except BaseException:
            print(f"after a fault at operation {at}", file=sys.stderr)
            raise
    return None


if __name__ == "__main__":
    print(main(*sys.argv[1:3], *map(Path, sys.argv[3:5])))
