"""Child runs that come and go as a live job shows what its restarts were."""

import pytest
from support.live import append, python_loader, rust_loader
from support.logs import EPOCH, scalar, write_attempt
from support.watching import actions, assert_is_the_repair, repaired_history, watching

each_loader = pytest.mark.parametrize("loader", [rust_loader, python_loader])


def log(path, steps, at):
    append(path, b"".join(scalar("loss", s, 1 / s, EPOCH + at + s) for s in steps))


def steps_shown(reload):
    return {run: [step for step, _ in tags["loss"]] for run, tags in reload().items()}


@each_loader
@pytest.mark.parametrize("in_one_file", [False, True], ids=["resume", "rollback"])
def test_a_tail_is_a_branch_until_the_job_has_done_it_again(in_one_file, loader, logs, out):
    path = write_attempt(logs / "job", (), 0)
    log(path, range(1, 201), 0)
    with watching(logs, out) as watcher, loader(out) as reload:
        actions(watcher), reload()
        for at, (first, end) in enumerate([(181, 200), (221, 240)], 1):
            path = path if in_one_file else write_attempt(logs / "job", (), 1000 * at)
            log(path, range(first, first + 10), 1000 * at)
            assert actions(watcher) == [("add", "job/branch-1"), ("rewrite", "job")]
            tail = [*range(first, end + 1)]
            assert steps_shown(reload) == {"job": [*range(1, first + 10)], "job/branch-1": tail}
            log(path, [first + 10], 1000 * at)
            assert actions(watcher) == [("append", "job")]
            log(path, range(first + 11, end + 41), 1000 * at)
            assert actions(watcher) == [("append", "job"), ("remove", "job/branch-1")]
            assert steps_shown(reload) == {"job": [*range(1, end + 41)]}
    assert not (out / "job/branch-1").exists()


@each_loader
def test_a_value_that_would_hide_the_curve_goes_to_strays(loader, logs, out):
    log(write_attempt(logs, (), 0), range(1, 201), 0)
    with watching(logs, out) as watcher, loader(out) as reload:
        actions(watcher), reload()
        write_attempt(logs, [0], 1000)
        assert ("add", "strays") in actions(watcher)
        assert steps_shown(reload) == {".": [*range(1, 201)], "strays": [0]}
        assert reload() == repaired_history(logs)


def test_a_branch_goes_though_the_watcher_was_away(logs, out):
    log(write_attempt(logs, (), 0), range(1, 201), 0)
    log(path := write_attempt(logs, (), 1000), range(181, 190), 1000)
    with watching(logs, out) as watcher:
        assert ("add", "branch-1") in actions(watcher)
    log(path, range(190, 220), 1000)
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("append", "."), ("remove", "branch-1")]
    assert_is_the_repair(logs, out)


def test_a_verdict_overrules_the_rule(logs, out):
    log(write_attempt(logs, (), 0), range(1, 201), 0)
    log(path := write_attempt(logs, (), 1000), range(181, 220), 1000)
    treat = {path.name: "rerun"}
    with watching(logs, out, treat=treat) as watcher:
        assert actions(watcher) == [("add", "attempt-1"), ("add", ".")]
    with watching(logs, out) as watcher:
        assert actions(watcher) == [("rewrite", "."), ("remove", "attempt-1")]
        (logs / "tfrepair.toml").write_text(f'[treat]\n"{path.name}" = "rerun"')
        assert ("add", "attempt-1") in actions(watcher)
    assert_is_the_repair(logs, out)
