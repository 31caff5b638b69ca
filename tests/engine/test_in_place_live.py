"""In-place changes beside TensorBoard's own writer, which reopens its file for each write."""

import os
import resource
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from support import files_under
from support.cli import tfrepair
from support.in_place import failures, own_files, resumed
from support.logs import event_files, scalar, steps_in, version, write_attempt, write_file
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from tfrepair import TfrepairError, repair, undo

# Logs each step that it reads, and answers once that is in the file.
JOB = """
import sys, time
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

writer = EventFileWriter(sys.argv[1])
for line in sys.stdin:
    event = Event(wall_time=time.time(), step=int(line))
    event.summary.value.add(tag="loss", simple_value=1)
    writer.add_event(event)
    writer.flush()
    print(flush=True)
"""


@contextmanager
def job(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", JOB, folder], **pipes) as process:

        def log(steps):
            for step in steps:
                print(step, file=process.stdin, flush=True)
                assert process.stdout.readline()

        yield process.pid, log


def damaged_file(folder, made_at, pid, host=None):
    name = f"events.out.tfevents.{int(made_at)}.{host or socket.gethostname()}.{pid}.0"
    return write_file(folder, version(), scalar("loss", 1), bytes(40), scalar("loss", 2), name=name)


def test_a_run_is_refused_until_its_job_has_ended(tmp_path):
    write_attempt(tmp_path, range(20), 0)
    with job(tmp_path) as (pid, log):
        log(range(15, 25))
        before = files_under(tmp_path)
        result = tfrepair("repair", tmp_path, "--in-place")
        assert (result.returncode, f"process {pid} " in result.stderr) == (3, True)
        assert (files_under(tmp_path), own_files(tmp_path)) == (before, [])
        log(range(25, 30))
    assert not failures(repair(tmp_path, in_place=True))
    assert steps_in(tmp_path) == list(range(30))


def test_a_script_may_repair_its_own_log_once_it_has_closed_it(tmp_path):
    writer = EventFileWriter(str(tmp_path))
    writer.flush()
    with event_files(tmp_path)[0].open("ab") as file:
        file.write(bytes(40) + scalar("loss", 1))
    try:
        assert "is still running" in failures(repair(tmp_path, in_place=True))["."]
    finally:
        writer.close()
    assert not failures(repair(tmp_path, in_place=True))


def test_a_pid_counts_only_if_it_can_be_the_maker(tmp_path):
    now = time.time()
    with job(tmp_path / "job") as (pid, _):
        logs = tmp_path / "logs"
        damaged_file(logs / "live", now, pid)
        damaged_file(logs / "pid-reused", now - 600, pid)
        damaged_file(logs / "other-host", now, pid, host="elsewhere")
        damaged_file(logs / "no-such-pid", now, 10**30)
        os.utime(damaged_file(logs / "silent-for-days", now, pid), (now - 10**6,) * 2)
        assert list(failures(repair(logs, in_place=True))) == ["live"]


def test_undo_waits_for_a_running_maker_only_if_it_has_written_since(tmp_path):
    with job(tmp_path / "job") as (pid, _):
        for name in ("idle", "active"):
            path = damaged_file(tmp_path / name, time.time(), pid)
            os.utime(path, (0, 0))
            assert not failures(repair(tmp_path / name, in_place=True))
        path.write_bytes(path.read_bytes() + scalar("loss", 3))
        assert undo(tmp_path / "idle").runs
        with pytest.raises(TfrepairError, match="is still running"):
            undo(tmp_path / "active")
    assert len(undo(tmp_path / "active").runs[0].outputs) == 2


def test_more_linked_runs_than_descriptors(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    for number in range(300):
        resumed(target := tmp_path / "store" / f"job-{number}" / "tb")
        (logs / f"run-{number}").symlink_to(target)
    before = files_under(tmp_path / "store")

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    result = tfrepair("repair", logs, "--in-place", preexec_fn=limit)
    assert (result.returncode, "300 runs" in result.stdout) == (0, True), result.stderr
    assert tfrepair("undo", logs, preexec_fn=limit).returncode == 0
    assert files_under(tmp_path / "store") == before
