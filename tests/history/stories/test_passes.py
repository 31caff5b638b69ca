"""Steps that go back inside one file."""

import pytest
from support.stories import after, every

import tfrepair


def test_a_rollback_after_a_loss_spike(story):
    story.launch(1, 50).again(41, 80)
    assert story.repair() == {".": "a1-40 b41-80"}


def test_a_cell_that_is_run_again(story):
    story.launch(1, 30).again(1, 40)
    assert story.repair() == {".": "b1-40", "attempt-1": "a1-30"}


def test_the_folds_of_a_loop_are_separate_trainings(story):
    story.launch(1, 30).again(1, 30, wait=0).again(1, 30, wait=0)
    assert story.repair() == {".": "c1-30", "attempt-1": "a1-30", "attempt-2": "b1-30"}


@pytest.mark.parametrize("epochs", [2, 4])
def test_a_batch_number_is_one_history(story, epochs):
    job = story.launch(1, 30)
    for epoch in range(1, epochs):
        job.again(1, 30, wait=0, age=30 * epoch)
    assert list(story.repair()) == ["."]
    assert story.findings == ["warning counter-reset"]


@pytest.mark.parametrize("epochs", [2, 4])
def test_epoch_plus_batch_is_one_history(story, epochs):
    job = story.launch(1, 30)
    for epoch in range(1, epochs):
        job.again(1 + epoch, 30 + epoch, wait=0, age=30 * epoch)
    assert story.repair()["."].startswith("a1-30 b2-31")
    assert story.report.ok


def test_passes_after_long_pauses_are_no_beat(story):
    story.curves = {"flat": every(1)}
    story.launch(1, 20).again(1, 20, wait=900).again(1, 20, wait=900)
    assert story.repair("flat") == {".": "c1-20", "attempt-1": "a1-20", "attempt-2": "b1-20"}


def test_a_curve_that_goes_back_many_times_is_left_alone(story):
    job = story.launch(1, 30)
    for n in range(1, 10):
        job.again(20 * n + 1, 20 * n + 30 + n % 3)
    assert story.repair()["."].startswith("a1-30 b21-51")
    assert story.findings == ["warning steps-go-back"]


def test_counters_beside_a_rising_curve_are_no_restart(story):
    def batch(at):
        return (at.step - 1) % 20 + 1

    story.launch(1, 70, {"loss": every(5), "flat/a": batch, "flat/b": batch})
    assert story.repair() == {".": "a5-70"}
    assert story.report.ok


def test_one_value_at_a_lower_step_is_a_stray(story):
    story.launch(1, 30).log("loss", 0).train(31, 40).log("loss", 0)
    assert story.repair() == {".": "a1-40", "strays": "a0 a0"}


def test_a_small_rewind_does_not_hide_a_later_resume(story):
    story.launch(1, 10).log("loss", 8).train(11, 50)
    story.launch(41, 60)
    assert story.repair() == {".": "a1-40 b41-60", "strays": "a8"}


def test_a_step_that_comes_again_after_a_delay_is_set_aside(story):
    story.curves = {"loss": every(5), "lr": every(5), "reward": after(7, every(5))}
    story.launch(1, 37).again(31, 60)
    assert story.repair() == {".": "a5-30 b35-60", "branch-1": "a35"}
    assert story.findings == ["warning orphaned-steps"]


def test_a_step_that_is_logged_twice_at_once_is_no_restart(story):
    story.launch(1, 30).log("loss", 30).train(31, 60)
    assert story.repair() == {".": "a1-30 a30-60"}
    assert story.findings == []


def test_a_start_goes_on_from_the_checkpoint_that_a_pass_loaded(story):
    story.curves = {"loss": every(5)}
    story.launch(1, 42).again(31, 47)
    story.launch(31, 70, purge=31)
    assert story.repair() == {".": "a5-30 c35-70"}


def test_other_tags_go_with_the_pass_that_logged_them(story):
    job = story.launch(1, 30).log("test", 30)
    job.again(1, 0, wait=60).log("config", 0).train(1, 40)
    assert story.repair("test") == {"attempt-1": "a30"}
    assert story.curve("config") == {".": "b0"}


def test_side_exempts_a_file_from_the_search_for_passes(story):
    name = story.launch(1, 50).again(41, 80).path.name
    tfrepair.repair(story.logs, story.out, treat={name: "side"})
    assert story.curve("loss") == {".": "a1-50 b41-80"}
