"""`undo` has a way through that loses nothing, whatever has happened since the change."""

import os
import shutil

import pytest
from support import files_under
from support.cli import tfrepair
from support.in_place import own_files, resumed
from support.logs import EPOCH, scalar, steps_in, version, write_attempt, write_file

from tfrepair import TfrepairError, check, repair, undo


def append(path, steps, at):
    with path.open("ab") as file:
        for time, step in enumerate(steps, at):
            file.write(scalar("loss", step, time, EPOCH + time))


def test_python_repairs_in_place_draws_and_undoes(tmp_path):
    logs = tmp_path / "logs"
    old, _ = resumed(logs / "a")
    write_attempt(logs / "healthy", range(5), 0)
    before, expected = files_under(logs), repair(logs, dry_run=True)
    assert repair(logs, in_place=True, dry_run=True) == expected
    assert files_under(logs) == before
    assert repair(logs, in_place=True, html=tmp_path / "page.html") == expected
    assert steps_in(logs / "a") == list(range(30))
    assert "<html" in (tmp_path / "page.html").read_text("utf-8")

    (run,) = undo(logs).runs
    assert (run.path, run.name, run.files, run.outputs) == (str(logs), "a", 1, (f"a/{old.name}",))
    assert files_under(logs) == before
    repair(logs, in_place=True)
    assert undo(logs, discard=True).runs == ()
    assert (steps_in(logs / "a"), own_files(logs)) == (list(range(30)), [])


@pytest.mark.parametrize("given", [{}, {"out": "out", "in_place": True}])
def test_python_needs_one_destination(given, tmp_path):
    resumed(tmp_path)
    with pytest.raises(TfrepairError, match="--in-place"):
        repair(tmp_path, **given)


def test_what_was_appended_follows_its_parent_in_a_later_repair(tmp_path):
    logs = tmp_path / "logs"
    write_attempt(logs, range(1, 101), 0)
    second = write_attempt(logs, range(81, 151), 200)
    second.write_bytes(second.read_bytes() + bytes(40))
    repair(logs, in_place=True)
    append(second, range(151, 181), 271)
    undo(logs)
    write_attempt(logs, range(181, 251), 400)
    repair(logs, tmp_path / "out")
    assert steps_in(tmp_path / "out") == list(range(1, 251))


def test_a_file_that_a_job_made_again_is_kept_beside_the_original(tmp_path):
    """A writer that reopens its file for each write does so, once the file has moved."""
    first = write_attempt(tmp_path, range(20), 0)
    write_attempt(tmp_path, range(10), 100)
    before = files_under(tmp_path)
    repair(tmp_path, in_place=True)
    append(first, range(20, 25), 21)
    later = first.read_bytes()
    result = tfrepair("undo", tmp_path)
    after = files_under(tmp_path)
    (kept,) = after.keys() - before.keys()
    assert (result.returncode, kept in result.stdout) == (0, True)
    assert after == before | {kept: later}


def test_a_file_that_was_replaced_is_kept_beside_the_original(tmp_path):
    old, _ = resumed(tmp_path)
    before = files_under(tmp_path)
    repair(tmp_path, in_place=True)
    old.write_bytes(other := version() + scalar("other", 1) * 100)
    original, kept = undo(tmp_path).runs[0].outputs
    assert original == old.name
    assert files_under(tmp_path) == before | {kept: other}


@pytest.mark.parametrize("more", [b"", scalar("loss", 20)], ids=["same", "grown"])
def test_an_original_that_a_sync_has_brought_back_is_not_doubled(more, tmp_path):
    old, _ = resumed(tmp_path)
    before = files_under(tmp_path)
    repair(tmp_path, in_place=True)
    old.write_bytes(before[old.name] + more)
    undo(tmp_path)
    assert files_under(tmp_path) == before | {old.name: before[old.name] + more}
    assert not own_files(tmp_path)


def test_an_empty_file_whose_name_was_taken_comes_back_empty(tmp_path):
    logs = tmp_path / "logs"
    first = write_attempt(logs, range(10), 0)
    first.rename(first.with_name(f"events.out.tfevents.{EPOCH + 900}.host.1.0"))
    write_attempt(logs, range(10, 20), 100)
    (new_name,) = set(check(logs).runs[0].outputs) - set(files_under(logs))
    empty = write_file(logs, name=new_name)
    before = files_under(logs)
    repair(logs, in_place=True)
    assert steps_in(logs) == list(range(20))
    undo(logs)
    assert (files_under(logs), empty.read_bytes()) == (before, b"")


def test_a_run_whose_original_is_gone_can_be_left_out(tmp_path):
    logs = tmp_path / "logs"
    resumed(logs / "a")
    resumed(logs / "b")
    before = files_under(logs / "b")
    repair(logs, in_place=True)
    (slot,) = (logs / "a").rglob("original-0")
    slot.unlink()
    with pytest.raises(TfrepairError, match=f"move {slot.parent} out of the logs"):
        undo(logs)
    shutil.move(slot.parent, tmp_path)
    undo(logs)
    assert (steps_in(logs / "a"), files_under(logs / "b")) == (list(range(30)), before)


@pytest.mark.parametrize("command", [("repair", "--in-place"), ("undo",)], ids=" ".join)
def test_a_full_stdout_does_not_pass_for_nothing_done(command, tmp_path):
    resumed(tmp_path)
    if command == ("undo",):
        repair(tmp_path, in_place=True)
    before = files_under(tmp_path)
    result = tfrepair(*command, tmp_path, preexec_fn=fill_stdout)
    assert files_under(tmp_path) != before
    assert result.returncode == 3
    assert "1 run" in result.stderr and "the command did its work" in result.stderr


def test_a_full_stdout_in_a_dry_run_is_nothing_done(tmp_path):
    resumed(tmp_path)
    result = tfrepair("repair", tmp_path, "--dry-run", preexec_fn=fill_stdout)
    assert (result.returncode, "No space left" in result.stderr) == (2, True)


def fill_stdout():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
