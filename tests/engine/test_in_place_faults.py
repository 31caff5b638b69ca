"""A kill, Ctrl-C or a full disk at any file operation leaves what the next command can settle."""

import resource
import subprocess
import sys

import pytest
from support import ROOT, files_under
from support.cli import tfrepair
from support.logs import write_attempt

pytestmark = pytest.mark.slow


@pytest.fixture
def logs(tmp_path):
    """Files to rewrite, to cut in two, to move to a child run, to remove and to put in order."""
    logs = tmp_path / "logs"
    write_attempt(logs / "a", range(12), 0)
    write_attempt(logs / "a", range(6, 10), 100)  # not caught up, so the tail is a branch
    (logs / "a" / "events.out.tfevents.1700000200.host").write_bytes(bytes(64))
    first = write_attempt(logs / "b", range(10), 0)
    first.rename(first.with_name("events.out.tfevents.1700000900.host.1.0"))
    write_attempt(logs / "b", range(10, 20), 100)
    write_attempt(logs / "b", range(8), 200)
    return logs


@pytest.mark.parametrize(
    ("command", "fault", "at_least"),
    [
        ("repair", "kill", 60),
        ("repair", "full-once", 60),
        ("repair", "stays-full", 60),
        ("repair", "interrupt", 60),
        ("recover", "kill", 80),
        ("undo", "kill", 30),
        ("undo", "stays-full", 30),
        ("discard", "kill", 10),
    ],
)
def test_a_fault_at_every_file_operation(command, fault, at_least, logs, tmp_path):
    driver = [sys.executable, "-B", ROOT / "tests/support/faults.py", command, fault]
    result = subprocess.run(
        [*driver, logs, tmp_path / "scratch"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) >= at_least


def test_a_write_that_the_kernel_cuts_short_changes_nothing(tmp_path):
    write_attempt(tmp_path, range(500), 0)
    write_attempt(tmp_path, range(400, 600), 1000)
    before = files_under(tmp_path)
    result = tfrepair(
        *("repair", tmp_path, "--in-place"),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert result.returncode == 3
    assert "File too large" in result.stderr
    assert files_under(tmp_path) == before
    assert not list(tmp_path.rglob(".tfrepair*"))
