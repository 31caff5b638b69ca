"""A cut that reaches other folders of the same process, or the results of an evaluator."""

import pytest
from support.stories import every

EVAL = {"eval": every(10)}


def with_child(story, first, last, runs=(".", "val"), *, pid, interval=1, purge=None):
    """One process that logs to two folders."""
    main = story.open(pid=pid, run=runs[0], purge=purge)
    child = story.open(wait=0, pid=pid, file=1, run=runs[1])
    for step in range(first, last + 1):
        main.train(step, step)
        if step % interval == 0:
            child.log("loss", step)


@pytest.mark.parametrize("runs", [(".", "val"), ("job", "job/val"), ("train", "eval")])
def test_a_cut_reaches_a_folder_that_the_resume_has_not_opened(story, runs):
    with_child(story, 1, 30, runs, pid=7)
    story.open(pid=7, file=2).log("config", 0)
    story.launch(21, 40, purge=21, run=runs[0])
    assert story.repair() == {runs[0]: "a1-20 d21-40", runs[1]: "b1-20"}


@pytest.mark.parametrize(
    ("runs", "kept"),
    [((".", "val"), "b6-18"), (("job", "job/val"), "b6-18"), (("train", "val"), "b6-30")],
)
def test_only_a_folder_above_overrules_one_that_the_resume_has_opened(story, runs, kept):
    with_child(story, 1, 30, runs, pid=7, interval=6)
    story.open(pid=7, file=2).log("config", 0)
    with_child(story, 21, 40, runs, pid=8, interval=40)
    assert story.repair()[runs[1]] == f"{kept} e40"


def test_a_resume_with_the_same_pid_keeps_its_own_values(story):
    with_child(story, 1, 30, pid=1)
    with_child(story, 21, 40, pid=1, purge=21)
    assert story.repair() == {".": "a1-20 c21-40", "val": "b1-20 d21-40"}


def test_a_tail_that_is_set_aside_is_set_aside_in_every_folder(story):
    with_child(story, 1, 30, pid=7)
    story.open(wait=1, pid=7, file=2, run="val").log("loss", 31)
    story.launch(21, 25)
    expected = {".": "a1-20 d21-25", "branch-1": "a21-30", "val": "b1-20"}
    assert story.repair() == expected | {"val/branch-1": "b21-30 c31"}


def test_a_dead_end_is_set_aside_in_every_folder(story):
    story.launch(1, 200)
    with_child(story, 21, 30, pid=7)
    story.launch(201, 220)
    assert story.repair()["val/branch-1"] == "c21-30"
    assert [cut.step for cut in story.cuts] == [21, 21]


def test_files_without_a_pid_are_not_taken_for_one_process(story):
    story.launch(1, 30, file=None)
    story.launch(1, 30, run="other", file=None)
    story.launch(21, 40, file=None)
    assert story.repair() == {".": "a1-20 c21-40", "other": "b1-30"}


def test_an_evaluator_that_follows_a_rollback_orphans_its_own_results(story):
    story.launch(1, 50)
    story.launch(1, 50, EVAL, pace=0.01)
    story.launch(31, 70)
    again = story.launch(31, 70, EVAL, pace=0.01)
    assert story.repair("eval") == {".": "b10-30 d40-70"}
    assert story.cuts[-1].points == {"eval": 2}
    assert story.treat({again: "side"}, "eval") == {".": "b10-50 d40-70"}


def test_an_evaluator_that_goes_back_with_no_resume_between_loses_nothing(story):
    story.launch(1, 50)
    story.launch(31, 70)
    story.launch(1, 70, EVAL, pace=0.01)
    story.launch(31, 70, EVAL, pace=0.01)
    assert story.repair("eval") == {".": "c10-70 d40-70"}


def test_an_evaluator_that_starts_over_after_a_resume_loses_nothing(story):
    story.launch(1, 50)
    story.launch(1, 50, EVAL, pace=0.01)
    story.launch(31, 70)
    story.launch(1, 70, EVAL, pace=0.01)
    assert story.repair("eval") == {".": "b10-50 d10-70"}


def test_a_dead_end_orphans_no_evaluation(story):
    story.launch(1, 200)
    story.launch(21, 30)
    story.launch(1, 200, EVAL, pace=0.01)
    story.launch(201, 220)
    story.launch(191, 220, EVAL, pace=0.01)
    assert story.repair("eval") == {".": "c10-200 e200-220"}


def test_a_cut_reaches_the_child_of_an_earlier_process_with_the_same_pid(story):
    with_child(story, 1, 30, pid=1)
    story.launch(21, 40, pid=1, purge=21)
    assert story.repair() == {".": "a1-20 c21-40", "val": "b1-20"}


def test_a_child_that_a_cut_does_not_touch_uses_up_no_branch(story):
    with_child(story, 1, 30, pid=7, interval=20)
    with_child(story, 21, 25, pid=8, interval=5)
    story.launch(24, 24)
    assert story.repair()["val/branch-1"] == "d25"
