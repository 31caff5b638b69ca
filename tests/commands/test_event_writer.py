import itertools
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.loaders import LOADERS
from support.logs import event_files, events_in, steps_in

from tfrepair import EventWriter, TfrepairError, check, read
from tfrepair._commands import event_writer


@pytest.mark.parametrize("load", LOADERS)
def test_tensorboard_shows_each_scalar_while_the_writer_is_open(tmp_path, load):
    writer = EventWriter(tmp_path / "new/run")
    writer.add_scalar("loss é", 0.0)
    writer.add_scalar("loss é", np.array([0.1]), np.int64(5))
    writer.add_scalar(tag="loss é", scalar_value=1e300, global_step=6.0)
    points = [(0, 0.0), (5, float(np.float32(0.1))), (6, math.inf)]
    assert load(tmp_path) == {"new/run": {"loss é": points}}
    assert check(tmp_path).ok
    assert writer.logdir == str(tmp_path / "new/run") == os.path.dirname(writer.filename)


def test_purge_step_orphans_what_the_last_writer_logged_from_there(tmp_path):
    for purge_step, steps in ((None, range(10)), (5, range(5, 7))):
        with EventWriter(tmp_path, purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("loss", step, step)
            writer.flush()
    assert read(tmp_path)["."]["loss"].steps.tolist() == list(range(7))
    assert [step for step, _ in LOADERS[0](tmp_path)["."]["loss"]] == list(range(7))


def test_writers_never_share_a_file_and_their_names_sort_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(event_writer.time, "time", lambda: 1.7e9)
    names = []
    for _ in range(12):
        monkeypatch.setattr(event_writer, "_counter", itertools.count())  # as in a twin container
        names.append(EventWriter(tmp_path).filename)
    assert names == [str(path) for path in event_files(tmp_path)]


def test_threads_can_share_a_writer(tmp_path):
    with EventWriter(tmp_path) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: writer.add_scalar("loss", 1, step), range(400)))
    assert sorted(steps_in(tmp_path)) == list(range(400))


def run_script(folder, script):
    head = "import os, sys\nfrom tfrepair import EventWriter\n"
    command = [sys.executable, "-c", head + script, folder]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_a_forked_process_gets_its_own_file(tmp_path):
    script = """
writer = EventWriter(sys.argv[1])
if child := os.fork():
    os.wait()
writer.add_scalar("loss", 1, 1 if child else 2)
"""
    run_script(tmp_path, script)
    steps = sorted([event.step for event in events_in(path)] for path in event_files(tmp_path))
    assert steps == [[0, 1], [0, 2]]


def test_a_full_disk_costs_only_the_points_that_did_not_fit(tmp_path):
    script = """
import resource
writer = EventWriter(sys.argv[1], "log")
_, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
for step, limit in enumerate([os.path.getsize(writer.filename) + 10, hard]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
    writer.add_scalar("loss", 1, step)
"""
    assert "'loss' at step 0 was not logged" in run_script(tmp_path, script).stderr
    assert steps_in(tmp_path) == [1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((1, 1.0), "tag must be a string"),
        (("a", "1.0"), "must be one number"),
        (("a", np.zeros(2)), "must be one number"),
        (("a", 1j), "must be one number"),
        (("a", 1.0, 0.5), "must be an integer"),
        (("a", 1.0, 2**63), "64 bits"),
    ],
)
def test_a_bad_argument_is_named(tmp_path, arguments, cause):
    with EventWriter(tmp_path, "log") as writer, pytest.raises(TfrepairError, match=cause):
        writer.add_scalar(*arguments)


def test_misuse_is_named(tmp_path):
    with pytest.raises(TfrepairError, match="on_error must be one of raise, log"):
        EventWriter(tmp_path / "new", "ignore")
    assert not os.listdir(tmp_path)
    with EventWriter(tmp_path) as writer, pytest.raises(TfrepairError, match="Not a dir"):
        EventWriter(writer.filename)
    with pytest.raises(TfrepairError, match="the writer is closed"):
        writer.add_scalar("loss", 1)


def test_a_bad_on_error_is_a_value_error_as_in_tboard(tmp_path):
    with pytest.raises(ValueError, match="on_error"):
        EventWriter(tmp_path, "ignore")
