"""A few values at a lower step, and what only looks like them."""

from support.stories import epochs, every, tags, unsaved

TRAINING = {"loss": every(1), "val": every(10)}
VALIDATION = {"val": every(10)}


def test_an_evaluator_loses_only_the_steps_that_cross_the_curve(story):
    story.launch(1, 60, TRAINING)
    story.launch(31, 80, VALIDATION, pace=0.01)
    assert story.repair("val") == {".": "a10-60 b60-80", "strays": "b40-50"}


def test_the_strays_of_several_launches_share_a_run_that_is_never_judged(story):
    story.launch(1, 60, TRAINING)
    story.launch(1, 40, VALIDATION, pace=0.01)
    story.launch(1, 40, VALIDATION, pace=0.01)
    assert story.repair("val") == {".": "a10-60", "strays": "b10-40 c10-40"}


def test_an_attempt_that_was_set_aside_is_judged_like_any_run(story):
    story.launch(1, 30, run="attempt-1")
    story.launch(21, 40, run="attempt-1")
    assert story.repair() == {"attempt-1": "a1-20 b21-40"}


def test_a_counter_of_the_training_is_no_curve_to_protect(story):
    story.launch(1, 60, {"loss": every(1), "flat/batch": lambda at: at.step % 20})
    story.launch(1, 3, tags("flat/batch", "test"), pace=0.01)
    assert list(story.repair("flat/batch")) == ["."]


def test_several_values_at_one_lower_step_are_strays(story):
    story.launch(1, 30).log("loss", 0).log("loss", 0).train(31, 40)
    assert story.repair() == {".": "a1-40", "strays": "a0 a0"}


def test_many_values_at_one_lower_step_are_no_strays(story):
    job = story.launch(1, 200, TRAINING)
    for _ in range(40):
        job.log("val", 0)
    assert list(story.repair("val")) == ["."]


def test_a_tag_that_alternates_between_two_steps_has_no_strays(story):
    story.launch(1, 30, {"loss": every(1), "phase": lambda at: at.step % 2})
    assert list(story.repair("phase")) == ["."]


def test_a_curve_of_two_steps_can_have_a_stray(story):
    story.launch(1, 30).log("val", 0).log("val", 1).log("val", 0)
    assert story.repair("val") == {".": "a0-1", "strays": "a0"}


def test_the_one_value_of_a_counter_that_starts_over_is_no_stray(story):
    story.curves = tags("loss", "lr") | {"speed": unsaved}
    story.launch(1, 30)
    story.launch(31, 31)
    assert story.repair("speed") == {".": "a1-30 b1"}


def test_a_validation_at_step_zero_of_a_resume_is_a_stray(story):
    story.launch(1, 30, TRAINING)
    story.open().log("val", 0).train(31, 35, TRAINING)
    assert story.repair("val") == {".": "a10-30", "strays": "b0"}


def test_the_values_of_a_second_rank_are_no_strays(story):
    story.curves = {"loss": every(1), "val": epochs(10)}
    story.launch(1, 25)
    story.launch(1, 25, wait=-82)
    assert story.repair("val") == {".": "a1-2 b1-2"}


def test_hparams_at_a_lower_step_are_no_strays(story):
    story.launch(1, 30).log("_hparams_/session", 30).log("_hparams_/session", 0)
    assert story.repair("_hparams_/session") == {".": "a30 a0"}


def test_one_value_of_the_training_is_no_curve_to_protect(story):
    story.launch(1, 60).log("val", 60)
    story.launch(1, 30, tags("val", "test", axis=every(10)), pace=0.01)
    assert story.treat({}, "val") == {".": "a60 b10-30"}


def test_a_tag_that_dips_again_and_again_has_no_strays(story):
    story.launch(1, 80, {"loss": every(1), "odd": lambda at: at.step * (at.step % 2)})
    assert list(story.repair("odd")) == ["."]


def test_a_stray_of_a_tag_that_is_new_at_a_resume_is_a_stray(story):
    story.launch(1, 30)
    story.launch(31, 60, TRAINING).log("val", 0)
    assert story.repair("val") == {".": "b40-60", "strays": "b0"}


def test_the_few_values_of_a_fine_tuning_that_cross_a_curve_are_strays(story):
    story.launch(1, 60, {"loss": every(1), "lr": every(10)})
    story.launch(1, 25, {"tuned/loss": every(1), "lr": every(10)})
    assert story.repair("lr") == {".": "a10-60", "strays": "b10-20"}


def test_a_few_steps_that_end_a_curve_in_its_own_file_are_no_strays(story):
    story.launch(1, 60, {"loss": every(1), "lr": every(10)}).log("lr", 1).log("lr", 2)
    assert list(story.repair("lr")) == ["."]
