"""Ranks, workers, copies of files, and clocks that are wrong."""

import pytest
from support.stories import PACE, every, unsaved


def ranks(story, first, last):
    story.launch(first, last)
    story.launch(first, last, wait=-7 - PACE * (last - first + 1))


def test_ranks_are_one_attempt(story):
    ranks(story, 1, 30)
    ranks(story, 21, 40)
    assert story.repair() == {".": "a1-20 b1-20 c21-40 d21-40"}
    assert "warning concurrent-writers" in story.findings


def test_a_process_that_opens_a_file_for_each_epoch_is_one_attempt(story):
    story.curves = {"loss": every(1), "a": unsaved, "b": unsaved}
    for epoch in range(3):
        story.launch(10 * epoch + 1, 10 * epoch + 10, wait=0, pid=7, file=epoch)
    assert story.repair() == {".": "a1-10 b11-20 c21-30"}
    assert story.report.ok


def test_a_process_that_rolls_back_in_a_new_file_is_two_attempts(story):
    story.launch(1, 30, pid=7)
    story.launch(21, 40, pid=7, file=1)
    assert story.repair() == {".": "a1-20 b21-40"}


def test_workers_that_take_turns_are_put_in_order(story):
    first, second = story.open(), story.open(wait=1)
    first.train(1, 10)
    second.train(11, 20)
    first.train(21, 30)
    second.train(31, 40)
    assert story.repair() == {".": "a1-10 b11-20 a21-30 b31-40"}
    assert "taking-turns" in story.findings[0]


def test_a_test_at_a_step_that_the_curve_lacks_fills_it_in(story):
    story.launch(1, 90, {"loss": every(1), "epoch": every(10)})
    story.open().log("epoch", 45, wait=1).log("test", 45)
    assert story.repair("epoch") == {".": "a10-40 b45 a50-90"}


@pytest.mark.parametrize("share", [0.5, 1])
def test_a_sync_tools_copy_is_left_out(story, share):
    path = story.launch(1, 30).path
    data = path.read_bytes()
    path.with_name(f"{path.name} (1)").write_bytes(data[: int(len(data) * share)])
    assert story.repair() == {".": "a1-30"}
    assert [found.file for found in story.report.findings] == [f"{path.name} (1)"]


@pytest.mark.parametrize("wrong", "xyz")
@pytest.mark.parametrize("skew", [-8 * 3600, 8 * 3600])
def test_steps_outrank_a_wrong_clock(story, wrong, skew):
    for host, first in zip("xyz", (1, 201, 401), strict=True):
        story.launch(first, first + 209, host=host, skew=skew * (host == wrong))
    assert story.repair() == {".": "a1-200 b201-400 c401-610"}


def test_a_clock_that_is_more_than_a_day_off_is_believed(story):
    story.launch(1, 210, host="x")
    story.launch(201, 300, host="y", skew=-3 * 86400)
    assert story.repair() == {".": "a1-210", "attempt-1": "b201-300"}


def test_where_one_clock_is_wrong_and_two_orders_fit_nothing_is_dropped(story):
    story.launch(1, 100, host="x", skew=3600)
    story.launch(101, 200, host="y")
    story.launch(61, 110, host="z", skew=-8 * 3600)
    story.repair()
    assert all(cut.moved_to for cut in story.report.runs[0].cuts)
    assert story.says("a host's clock is wrong")


def test_a_cut_reaches_the_folders_of_add_scalars(story):
    parent, child = story.open(pid=7), story.open(wait=0, pid=7, file=1, run="loss_val")
    for step in range(1, 31):
        parent.train(step, step)
        child.log("loss", step)
    story.launch(21, 40, purge=21)
    assert story.repair() == {".": "a1-20 c21-40", "loss_val": "b1-20"}


def test_an_evaluator_that_follows_a_rollback_orphans_its_own_results(story):
    story.launch(1, 50)
    story.launch(1, 50, {"eval": every(10)}, pace=0.01)
    story.launch(31, 70)
    story.launch(31, 70, {"eval": every(10)}, pace=0.01)
    assert story.repair("eval") == {".": "b10-30 d40-70"}
