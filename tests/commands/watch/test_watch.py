"""The mirror, one poll at a time, with TensorBoard's loaders running on it."""

import errno
import itertools
import shutil
from contextlib import ExitStack

import pytest
from support import CORPUS, files_under
from support.live import append, history_of, multifile_loader, python_loader, rust_loader, steps
from support.logs import (
    EPOCH,
    records_in,
    scalar,
    start,
    steps_in,
    tensor_scalar,
    version,
    write_attempt,
    write_file,
)
from support.promises import as_rust_shows, assert_loaders_show_everything
from support.watching import actions, as_written, assert_is_the_repair, repaired_history, watching

from tfrepair import TfrepairError, repair
from tfrepair._commands.watch import copies
from tfrepair._engine import live_files
from tfrepair._storage.output.target import LocalTarget


@pytest.mark.parametrize(
    "job",
    [
        "add_scalars_child_not_reopened",
        "crash_loop",
        "keep_writer_per_epoch",
        "keras_backup_restore",
        "mixed_axes_purge_step",
        "rerun_shorter",
    ],
)
def test_running_loaders_end_with_the_repaired_history(job, logs, out, monkeypatch):
    monkeypatch.setattr(live_files, "HOLE_SECONDS", 0)
    whole = CORPUS / "jobs" / job / "logs"
    with watching(logs, out) as watcher, python_loader(out) as python, rust_loader(out) as rust:
        for source in sorted(whole.rglob("*tfevents*"), key=as_written):
            data = source.read_bytes()
            path = write_file(logs, name=source.relative_to(whole))
            for begin, end in itertools.pairwise([0, 0, 60, 300, max(300, len(data))]):
                append(path, data[begin:end])
                assert not any(line.action == "error" for line in watcher.poll())
            python(), rust()
        by_python, by_rust = python(), rust()
    del by_python["probe"]
    shutil.rmtree(out / "probe")
    assert_is_the_repair(logs, out)
    for run, tags in history_of(out).items():
        assert {tag: by_python[run].get(tag) for tag in tags} == tags
        assert {t: by_rust[run].get(t) for t in tags} == {t: as_rust_shows(tags[t]) for t in tags}
    with python_loader(out) as fresh:
        assert by_python == fresh()


@pytest.mark.parametrize("loader", [rust_loader, python_loader, multifile_loader])
def test_a_resume_cuts_rare_tags_and_spares_other_axes(loader, logs, out, monkeypatch):
    """Left to itself, each loader gets one of the two wrong."""

    def attempt(first, last, at):
        records = [version(EPOCH + at)]
        for step in range(first, last):
            time = EPOCH + at + step - first + 1
            records += scalar("loss", step, at, time), scalar("by_sample", step * 64, at, time)
            records += [tensor_scalar("val", step, at, time)] * (step % 10 == 0)
        write_file(logs / "run", *records, name=f"events.out.tfevents.{EPOCH + at}.host")

    with watching(logs, out) as watcher, loader(out) as reload:
        for first, last, at in [(0, 45, 0), (25, 28, 100), (28, 64, 200), (55, 57, 300)]:
            attempt(first, last, at)
            actions(watcher)
            assert reload() == repaired_history(logs)
            monkeypatch.setattr(copies, "monotonic", lambda at=at: 1e12 + at * 1000)
            actions(watcher)  # removes the emptied files
        assert reload() == repaired_history(logs)
    assert len(list((out / "run").glob("events*"))) == 5


def test_a_mirror_with_no_cut_is_a_copy(logs, out):
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("wait", None)] and not actions(watcher)
        path = write_file(logs / "a")
        assert actions(watcher) == [("add", "a")]
        append(path, version() + steps(0, 10) + steps(10, 11)[:9])
        assert actions(watcher) == [("append", "a")]
        assert (out / "a" / path.name).read_bytes() == version() + steps(0, 10)
        append(path, steps(10, 11)[9:])
        (logs / "a/hparams.yaml").write_text("lr: 1")
        assert actions(watcher) == [("append", "a"), ("copy", "a")] and not actions(watcher)
        (logs / "a/hparams.yaml").write_text("lr: 22")
        assert actions(watcher) == [("copy", "a")]
    assert files_under(out) == files_under(logs)


def test_a_first_start_does_no_harm_after_a_rewrite(logs, out):
    old = [tensor_scalar("loss", step) for step in range(30)]
    old += [tensor_scalar("by_sample", 10**6, time=EPOCH + 30), start(1000, EPOCH + 31)]
    path = write_file(logs, version(), tensor_scalar("gone", 0), *old)
    with watching(logs, out) as watcher:
        actions(watcher)
        path.write_bytes(version() + b"".join(old))
        assert actions(watcher) == [("rewrite", ".")]
    assert_is_the_repair(logs, out)
    assert_loaders_show_everything(out)


def test_a_run_that_vanishes_and_returns(logs, out):
    write_attempt(logs / "a", range(20), 0)
    write_attempt(logs / "a/child", range(5), 50)
    with watching(logs, out) as watcher, python_loader(out) as reload:
        actions(watcher), reload()
        next((logs / "a").glob("events*")).unlink()
        assert actions(watcher) == [("remove", "a")]
        assert_is_the_repair(logs, out)
        reload()
        write_attempt(logs / "a", range(7), 100)
        assert actions(watcher) == [("add", "a")]
        assert reload() == repaired_history(logs)


def test_a_new_start_writes_only_what_is_lacking(logs, out):
    write_attempt(logs / "a", range(50), 0)
    write_attempt(logs / "b", range(50), 0)
    with watching(logs, out) as watcher:
        actions(watcher)
        write_attempt(logs / "a", range(30, 60), 100)
        assert actions(watcher) == [("rewrite", "a")]
    before = files_under(out)
    with watching(logs, out) as watcher:
        assert not actions(watcher)
    last = max((out / "a").iterdir())
    last.write_bytes(last.read_bytes()[:-50])  # as if killed in a write
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("append", "a")]
    assert files_under(out) == before
    last.write_bytes(bytes(last.stat().st_size))  # as after a power cut
    shutil.rmtree(logs / "b")
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("rewrite", "a"), ("remove", "b")]
    assert_is_the_repair(logs, out)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_a_stop_or_a_full_disk_at_any_write(error, tmp_path, monkeypatch):
    put = LocalTarget.put
    for allowed in itertools.count():
        logs, out = tmp_path / f"{allowed}/logs", tmp_path / f"{allowed}/out"
        left = itertools.count(allowed, -1)

        def failing(*arguments, left=left):
            if not next(left):
                raise error
            put(*arguments)

        write_attempt(logs, range(50), 0)
        with ExitStack() as stack:
            watcher = stack.enter_context(watching(logs, out))
            reload = stack.enter_context(python_loader(out))
            actions(watcher), reload()
            write_attempt(logs, range(30, 60), 100)
            with monkeypatch.context() as patch:
                patch.setattr(LocalTarget, "put", failing)
                try:
                    done = actions(watcher)
                except KeyboardInterrupt:
                    done = stack.close()
                    watcher = stack.enter_context(watching(logs, out))
            reload()
            assert all(records_in(data) for data in files_under(out).values())
            actions(watcher)
            assert reload() == repaired_history(logs)
        assert_is_the_repair(logs, out)
        if done == [("rewrite", ".")]:
            assert allowed > 3
            return


def test_one_run_that_fails_stops_no_other(logs, out):
    for name in "ab":
        write_attempt(logs / name, range(5), 0)
    (logs / "a/hparams.yaml").write_text("theirs")
    write_file(out / "a", b"mine", name="hparams.yaml")
    with watching(logs, out, overwrite=True) as watcher:
        assert actions(watcher) == [("add", "b"), ("error", "a")] and not actions(watcher)
        assert (out / "a/hparams.yaml").read_text() == "mine"
        (out / "a/hparams.yaml").unlink()
        assert actions(watcher) == [("add", "a"), ("copy", "a")]


@pytest.mark.parametrize("lost", [".", "a", "a/events*", "a/hparams.yaml", ".tfrepair-manifest*"])
def test_what_is_deleted_from_the_mirror_comes_back(lost, logs, out):
    for name in "ab":
        write_attempt(logs / name, range(5), 0)
    (logs / "a/hparams.yaml").write_text("lr: 1")
    with watching(logs, out) as watcher, python_loader(out) as reload:
        actions(watcher), actions(watcher), reload()
        path = out if lost == "." else next(out.glob(lost))
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert "error" not in dict(actions(watcher)) and not actions(watcher)
        assert reload() == repaired_history(logs)
    assert_is_the_repair(logs, out)
    assert (out / "a/hparams.yaml").read_text() == "lr: 1"


@pytest.mark.parametrize("place", [0.1, 0.9], ids=["before the cut", "in the tail"])
@pytest.mark.parametrize("grows", [False, True])
def test_bytes_that_go_bad_in_a_file_with_a_cut(place, grows, logs, out):
    first = write_attempt(logs, range(500), 0)
    second = write_attempt(logs, range(420, 520), 1000)
    with watching(logs, out) as watcher:
        actions(watcher)
        with first.open("r+b") as file:
            file.seek(int(first.stat().st_size * place))
            file.write(b"rot" * 9)
        append(first, scalar("loss", 500, time=EPOCH + 501) * grows)
        for step in range(520, 523):
            append(second, scalar("loss", step, time=EPOCH + 600 + step))
            assert "error" not in dict(actions(watcher))
    assert_is_the_repair(logs, out)


@pytest.mark.parametrize(
    "temporary",
    [".{}.Xa81Qz", "{}.6f2aBc01", "{}.1a2b3c4d.partial", "{}_.gstmp", "~syncthing~{}.tmp"],
    ids=["rsync", "aws", "rclone", "gsutil", "syncthing"],
)
def test_a_sync_tools_temporary_copy_is_not_mirrored(temporary, logs, out):
    path = write_file(logs / "a", version(), steps(0, 50))
    copy = path.with_name(temporary.format(path.name))
    with watching(logs, out) as watcher:
        actions(watcher)
        for part in (b"", version() + steps(0, 30), steps(30, 60)):
            append(copy, part)
            assert not list(watcher.poll())
        copy.replace(path)
        assert actions(watcher) == [("append", "a")]
    assert files_under(out) == files_under(logs)


def test_the_first_file_of_all_may_be_a_temporary_copy(logs, out):
    name = f"events.out.tfevents.{EPOCH}.host"
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("wait", None)]
        copy = write_file(logs, version(), steps(0, 9), name=f".{name}.Xa81Qz")
        assert not actions(watcher)
        copy.replace(logs / name)
        assert actions(watcher) == [("add", ".")]


def test_a_copy_that_a_sync_tool_abandons_is_judged_as_repair_judges_it(logs, out, monkeypatch):
    write_attempt(logs / "a", range(5), 0)
    with watching(logs, out) as watcher:
        actions(watcher)
        write_file(logs / "b", version(), steps(0, 9), name=f".events.out.tfevents.{EPOCH}.h.Xa81")
        assert not actions(watcher) and not actions(watcher)
        monkeypatch.setattr(live_files, "TRANSFER_SECONDS", 0)
        assert actions(watcher) == [("add", "b")]
    assert_is_the_repair(logs, out)


def test_a_link_to_the_mirror_is_not_mirrored(logs, out):
    write_attempt(logs, range(5), 0)
    (logs / "link").symlink_to(out)
    with watching(logs, out) as watcher:
        assert [actions(watcher) for _ in range(3)] == [[("add", ".")], [("error", "link")], []]
    assert len(files_under(out)) == 1


def test_options_apply(logs, out):
    for name in "ab":
        write_attempt(logs / name, range(50), 0)
        write_attempt(logs / name, range(30, 60), 100)
    with watching(logs, out, purge="none", run="b") as watcher:
        assert actions(watcher) == [("add", "b")]
    assert steps_in(out / "b") == [*range(50), *range(30, 60)]


def test_refusals(logs, out, tmp_path):
    def refused(path, folder, why, **chosen):
        with pytest.raises(TfrepairError, match=why), watching(path, folder, **chosen):
            pass

    refused(tmp_path / "missing", out, "No such file")
    refused(logs, logs / "mirror", "lies inside")
    assert not out.exists() and not any(logs.iterdir())
    write_attempt(logs, range(5), 0)
    repair(logs, out)
    refused(logs, out, "--overwrite")
    with watching(logs, out, overwrite=True) as watcher:
        assert not actions(watcher)
        refused(logs, out, "another tfrepair")
    other = write_attempt(tmp_path / "other", range(5), 9)
    refused(other.parent, out, "--overwrite")
    shutil.copy(other, out)
    refused(logs, out, "did not write")
