"""`watch` on jobs whose launches lie in several folders, and with a person's verdicts."""

import pytest
from support.live import append, history_of, python_loader, rust_loader
from support.logs import EPOCH, runs_under, scalar, steps_in, write_attempt, write_file
from support.watching import actions, assert_is_the_repair, watching

from tfrepair import TfrepairError
from tfrepair._engine import live_jobs
from tfrepair._storage.local import LocalReader


def log_step(path, step, time):
    append(path, scalar("loss", step, time, EPOCH + time))


@pytest.mark.parametrize(
    ("folder", "loader"), [("version_{}", rust_loader), ("2026010{}-101500/train", python_loader)]
)
def test_a_job_is_one_growing_curve(folder, loader, logs, out):
    job, curve = folder.format(1), {}
    with watching(logs, out, join=True) as watcher, loader(out) as reload:
        for launch, (first, last) in enumerate([(1, 100), (91, 130), (126, 140)], 1):
            path = write_attempt(logs / folder.format(launch), (), 1000 * launch)
            actions(watcher), reload()
            curve = {step: time for step, time in curve.items() if step < first}
            for step in range(first, last + 1):
                curve[step] = 1000 * launch + 1 + step - first
                log_step(path, step, curve[step])
                if step == last or (launch > 1 and step < first + 12):
                    actions(watcher)
                    shown = reload()
                    assert shown.pop(job) == {"loss": list(curve.items())}
                    assert all(name.startswith(f"{job}/branch-") for name in shown)
        assert list(reload()) == [job]


def test_a_launch_that_stops_where_the_other_did_is_parted_in_the_end(logs, out, monkeypatch):
    write_attempt(logs / "version_0", range(1, 101), 0)
    path = write_attempt(logs / "version_1", range(81, 100), 1000)
    with watching(logs, out, join=True) as watcher:
        actions(watcher)
        log_step(path, 100, 1020)
        actions(watcher)
        assert "version_1" not in runs_under(out)
        monkeypatch.setattr(live_jobs, "monotonic", lambda: 1e12)
        actions(watcher)
    assert "version_1" in runs_under(out)
    assert history_of(out) == history_of(logs)


def test_a_launch_that_cannot_be_read_keeps_its_job_whole(logs, out, monkeypatch):
    write_attempt(logs / "version_0", range(1, 101), 0)
    path = write_attempt(logs / "version_1", range(91, 120), 1000)

    def failing(*arguments):
        raise TfrepairError("Stale file handle")

    with watching(logs, out, join=True) as watcher:
        actions(watcher)
        log_step(path, 120, 1030)
        with monkeypatch.context() as patch:
            patch.setattr(LocalReader, "read_into", failing)
            patch.setattr(LocalReader, "read", failing)
            assert actions(watcher) == [("error", "version_0")]
        assert actions(watcher) == [("append", "version_0")]
    assert_is_the_repair(logs, out, join=True)


def test_without_join_the_log_names_the_job_once(logs, out):
    write_attempt(logs / "version_0", range(1, 101), 0)
    with watching(logs, out) as watcher:
        actions(watcher)
        path, lines = write_attempt(logs / "version_1", (), 1000), []
        for step in range(91, 120):
            log_step(path, step, 910 + step)
            lines += (line for line in watcher.poll() if line.action == "finding")
    ((_, run, message, _),) = lines
    assert run == "version_1" and "version_0" in message and "--join" in message
    assert history_of(out) == history_of(logs)


def test_run_selects_a_job_by_its_first_folder(logs, out):
    write_attempt(logs / "a/version_0", range(1, 101), 0)
    write_attempt(logs / "a/version_1", range(91, 120), 1000)
    write_attempt(logs / "b/version_0", range(1, 20), 5000)
    with watching(logs, out, join=True, run="a/version_0") as watcher:
        assert actions(watcher) == [("add", "a/version_0")]
    assert steps_in(out / "a/version_0") == [*range(1, 120)]


def test_the_settings_file_is_read_at_every_poll(logs, out):
    write_attempt(logs / "version_0", range(1, 101), 0)
    write_attempt(logs / "version_1", range(91, 120), 1000)
    settings = logs / "tfrepair.toml"
    with watching(logs, out) as watcher:
        actions(watcher)
        settings.write_text("join = true")
        assert ("remove", "version_1") in actions(watcher)
        assert_is_the_repair(logs, out)
        settings.write_text("join = tru")
        assert actions(watcher) == [("wait", None)] and not actions(watcher)
        settings.write_text('join = true\n[treat]\n"version_2/*" = "rerun"')
        (line,) = (line for line in watcher.poll() if line.action == "wait")
        assert "version_2/*" in line.message and not actions(watcher)
        settings.unlink()
        assert ("add", "version_1") in actions(watcher)
    assert_is_the_repair(logs, out)


def test_what_no_waiting_can_mend_is_refused(logs, out):
    write_file(logs / "junk", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n")
    with pytest.raises(TfrepairError, match="LFS"), watching(logs, out):
        pass
    write_attempt(logs, range(5), 0)
    with (
        pytest.raises(TfrepairError, match="matches no event file"),
        watching(logs, out, treat={"typo": "rerun"}),
    ):
        pass
    assert not out.exists()
