"""Which curves have a say on whether a launch is a resume, and what they say."""

import math

import pytest
from support.stories import after, batch, every, scaled, seconds, tags, uneven, unsaved

SPLIT = {".": "b1-40", "attempt-1": "a1-30"}


def test_a_run_of_histograms_alone_is_judged_by_them(story):
    story.curves = tags("weights")
    story.launch(1, 30)
    story.launch(21, 40)
    assert story.repair("weights") == {".": "a1-20 b21-40"}


def test_a_run_that_only_counts_seconds_can_start_over(story):
    story.curves = {"loss": seconds}
    story.launch(1, 30)
    story.launch(1, 40)
    assert story.repair() == {".": "b10-127", "attempt-1": "a10-97"}


@pytest.mark.parametrize("pace", [0.3, 1.5])
def test_seconds_that_repeat_or_skip_have_no_vote(story, pace):
    story.curves = {"flat": every(1)} | tags("flat/a", "flat/b", axis=seconds)
    story.launch(1, 60, pace=pace)
    story.open().train(51, 90, pace=pace)
    assert story.repair("flat") == {".": "a1-50 b51-90"}


def test_a_job_that_takes_a_second_for_a_step_is_not_counting_seconds(story):
    story.curves = tags("loss", "lr", axis=lambda at: None if at.step % 7 == 0 else at.step)
    story.curves["speed"] = unsaved
    story.launch(1, 60, pace=1)
    story.launch(51, 90, pace=1)
    assert story.repair() == {".": "a1-50 b51-90"}


def test_a_curve_that_begins_at_the_step_of_a_start_is_not_counting_seconds(story):
    story.curves = {"loss": every(1), "speed": lambda at: at.done if at.done % 2 else None}
    story.launch(1, 10, pace=1)
    story.launch(8, 30, pace=1, purge=8)
    assert story.repair() == {".": "a1-7 b8-30"}


def test_a_curve_against_seconds_is_not_cut_by_its_step(story):
    story.curves = {"loss": every(1), "flat/time": seconds}
    story.launch(1, 30)
    story.open().train(31, 60, pace=40)
    assert story.repair("flat/time") == {".": "a10-97 b40-1200"}


def test_a_histogram_is_cut_by_its_step_though_it_has_no_vote(story):
    story.curves = tags("weights", "loss")
    story.launch(1, 30)
    story.launch(21, 40)
    assert story.repair("weights") == {".": "a1-20 b21-40"}


def test_a_curve_that_began_late_still_votes_if_it_is_the_only_one(story):
    story.launch(1, 30, {"loss": every(1), "a": every(1)})
    story.open().log("b", 1).log("b", 2).train(1, 50, {"loss": after(20)})
    assert "a1-20" in story.repair()["."]


def test_a_rare_curve_that_goes_back_further_than_before_starts_over(story):
    story.launch(1, 30, {"flat": every(1)} | tags("flat/a", "flat/b", "flat/c", axis=after(24)))
    story.launch(21, 60, {"flat": every(1)} | tags("flat/a", "flat/b", "flat/c", axis=unsaved))
    assert story.repair("flat") == {".": "b21-60", "attempt-1": "a1-30"}


def test_a_curve_that_began_before_the_checkpoint_and_begins_again_starts_over(story):
    rare = tags("flat/a", "flat/b", "flat/c", axis=lambda at: None if at.done % 5 else at.done)
    story.curves = {"flat": every(1)} | rare
    story.launch(1, 30)
    story.launch(21, 60)
    assert story.repair("flat") == {".": "b21-60", "attempt-1": "a1-30"}


def test_curves_that_began_with_the_job_vote_even_if_the_checkpoint_is_early(story):
    story.curves = {"flat": every(1)} | tags("flat/a", "flat/b", "flat/c", axis=unsaved)
    story.launch(1, 30)
    story.launch(2, 40)
    assert story.repair("flat") == {".": "b2-40", "attempt-1": "a1-30"}


def test_a_rerun_with_a_hole_in_its_curve_is_a_rerun(story):
    story.launch(1, 30)
    story.open().log("loss", 0).train(5, 10).train(31, 40)
    assert story.repair() == {".": "b0-40", "attempt-1": "a1-30"}


def test_a_resume_with_a_hole_after_its_first_value_resumes_at_that_value(story):
    story.launch(1, 30)
    story.launch(21, 21).train(26, 40)
    assert story.repair() == {".": "a1-20 b21-40", "branch-1": "a21-30"}
    assert story.says("the job has skipped steps since")


def test_a_rerun_that_validates_at_step_zero_and_logs_more_rarely_is_a_rerun(story):
    story.launch(1, 30)
    story.open().log("loss", 0).train(1, 40, {"loss": every(5)})
    assert story.repair() == {".": "b0-40", "attempt-1": "a1-30"}


def test_a_rerun_that_validates_before_step_zero_is_a_rerun(story):
    story.launch(10, 40)
    story.open().log("loss", 0).train(10, 50)
    assert story.repair() == {".": "b0-50", "attempt-1": "a10-40"}


def test_a_resume_that_logs_more_rarely_is_a_resume(story):
    story.launch(1, 30)
    story.launch(21, 60, {"loss": every(5)})
    assert story.repair()["."].endswith(" b25-60")


def test_a_launch_that_begins_one_interval_after_a_lone_step_zero_is_a_resume(story):
    story.curves = {"loss": every(5)}
    story.launch(0, 4)
    story.launch(5, 40)
    assert story.repair() == {".": "a0 b5-40"}
    assert story.verdicts == "first resume"


def test_a_start_at_the_first_step_is_no_proof_of_a_resume(story):
    story.launch(1, 30, purge=1)
    story.launch(1, 40, purge=1)
    assert story.repair() == SPLIT


def test_a_start_proves_a_resume_from_before_the_second_value(story):
    story.curves = {"loss": lambda at: at.step if at.done % 10 == 1 else None}
    story.launch(1, 30)
    story.launch(6, 60, purge=6)
    assert story.repair()["."] == "a1 b6-56"
    assert story.report.runs[0].verdicts[1].start_over == 0


def test_values_are_compared_with_those_of_the_attempt_that_led_to_the_step(story):
    story.curves = {"loss": every(1), "count": unsaved}
    story.launch(1, 60)
    story.launch(61, 70)
    story.launch(71, 72, {"count": unsaved, "loss": every(99)})
    story.launch(51, 90)
    story.repair()
    assert story.verdicts.endswith(" resume")


@pytest.mark.parametrize("age", [math.nan, -math.inf])
def test_values_that_are_not_finite_say_nothing(story, age):
    story.curves = {"loss": every(1), "flat": unsaved}
    story.launch(1, 60)
    story.launch(51, 80, age=age)
    assert story.repair() == {".": "a1-50 b51-80", "branch-1": "a51-60"}
    assert story.verdicts == "first resume?"


def test_values_of_a_job_that_had_diverged_say_nothing(story):
    story.curves = {"loss": every(1), "flat": unsaved}
    story.launch(1, 30).train(31, 60, tags("loss"), age=math.nan)
    story.launch(51, 80, age=0)
    assert story.repair() == {".": "a1-50 b51-80", "branch-1": "a51-60"}


def test_a_curve_that_moved_no_more_than_its_noise_says_nothing(story):
    story.curves = {"loss": every(1), "flat": unsaved}
    job = story.launch(1, 0)
    for step in range(1, 61):
        job.train(step, step, age=step % 2 * 30 + step / 10)
    story.launch(51, 80, age=200)
    story.repair()
    assert story.verdicts == "first resume?"


def test_a_stray_does_not_hide_that_a_rerun_logs_more_rarely(story):
    story.launch(1, 30, {"loss": every(10)}).log("loss", 25)
    story.launch(1, 60, {"loss": every(25)})
    assert story.repair() == {".": "b25-50", "attempt-1": "a10-30", "strays": "a25"}


@pytest.mark.parametrize("pace", [0.3, 1.5])
def test_seconds_that_repeat_or_skip_do_not_outvote_a_rerun(story, pace):
    story.curves = {"flat": every(1)} | tags("flat/a", "flat/b", axis=lambda at: seconds(at) - 5)
    story.launch(1, 30, pace=pace)
    story.open().log("config", 0, wait=12).train(1, 40, pace=pace)
    assert story.repair("flat") == SPLIT


def test_a_first_step_that_is_logged_after_a_second_is_not_counting_seconds(story):
    story.curves = tags("flat", "flat/a") | {"flat/total": scaled(4, 8)}
    story.open().train(1, 30, pace=1)
    story.open().train(1, 40, tags("flat", "flat/a") | {"flat/total": scaled(4, 99)}, pace=1)
    assert story.repair("flat") == SPLIT


def test_a_tag_that_is_added_at_a_resume_can_begin_earlier_at_the_next(story):
    story.launch(1, 40)
    story.launch(41, 60, tags("loss", "new"))
    story.launch(31, 70, tags("loss", "new"))
    story.launch(41, 80, tags("loss", "new"))
    assert story.repair("new")["."] == "c31-40 d41-80"


def test_a_counter_of_one_launch_has_no_vote_in_a_shorter_one(story):
    story.curves = tags("flat") | tags("flat/a", "flat/b", axis=batch(20))
    story.launch(1, 40)
    story.launch(41, 50)
    story.launch(51, 55)
    story.launch(41, 58)
    assert story.repair("flat")["."] == "a1-40 d41-58"
    assert story.verdicts == "first resume resume resume"


def test_a_curve_that_ends_in_a_stray_has_still_got_as_far(story):
    story.launch(1, 30)
    story.launch(21, 40).log("loss", 0)
    assert story.repair() == {".": "a1-20 b21-40", "strays": "b0"}


def test_a_curve_that_counted_seconds_in_the_first_launch_has_no_vote(story):
    story.curves = tags("flat") | tags("flat/a", "flat/b", axis=seconds)
    story.launch(1, 30)
    story.open().train(1, 40, tags("flat") | tags("flat/a", "flat/b", axis=scaled(1, 20)), pace=30)
    assert story.repair("flat") == SPLIT


def test_values_are_not_compared_with_an_attempt_that_began_past_the_step(story):
    story.curves = {"loss": every(1), "flat": unsaved}
    story.launch(1, 60)
    story.launch(61, 80)
    story.launch(41, 90)
    story.repair()
    assert story.verdicts == "first resume resume"


def test_curves_that_took_their_time_to_reach_the_others_are_no_replay(story):
    story.curves = tags("flat/a", "flat/b", "flat/c")
    story.launch(1, 30, story.curves | tags("flat"))
    story.launch(
        1, 40, story.curves | {"flat": lambda at: None if at.step < 20 else 20 + at.step // 2}
    )
    assert story.repair("flat/a") == SPLIT


@pytest.mark.parametrize(("last", "first"), [(31, 7), (75, 8)])
def test_an_uneven_curve_starts_over_anywhere_within_its_widest_gap(story, last, first):
    story.launch(1, last, {"loss": uneven(1, 5, 9)})
    story.launch(first, first + 1)
    assert story.repair()["attempt-1"] == f"a1-{last}"


def test_a_stray_in_every_launch_leaves_the_curve_its_vote(story):
    story.launch(1, 10).log("loss", 8).train(11, 30)
    story.launch(21, 30).log("loss", 28).train(31, 40)
    assert story.repair() == {".": "a1-20 b21-40", "strays": "a8 b28"}


def test_a_tag_that_began_late_after_a_launch_of_one_step_has_no_vote(story):
    story.launch(1, 1, tags("loss", "reward"))
    story.launch(1, 20, tags("loss") | {"reward": after(7)})
    assert story.repair() == {".": "b1-20", "strays": "a1"}


def test_a_curve_against_seconds_that_seems_to_go_on_is_a_counter(story):
    story.curves = {"loss": every(10), "time": seconds}
    story.launch(1, 30)
    story.launch(31, 60, pace=12)
    assert story.repair("time") == {".": "a10-97 b19-367"}
    assert story.findings == ["warning counter-reset"]


def test_a_rollback_of_a_rare_curve_inside_a_launch_leaves_it_a_curve(story):
    story.curves = {"loss": every(1), "val": every(5)}
    story.launch(1, 60).again(46, 70, {"val": every(5)})
    story.launch(61, 90, {"loss": every(1), "val": every(5)})
    story.treat({})
    assert story.report.runs[0].verdicts[1].carry_on == 2


def test_a_tag_that_dips_more_than_a_few_times_is_no_curve(story):
    story.curves = {"loss": every(1), "odd": lambda at: at.step - 3 * (at.step % 6 == 0)}
    story.launch(1, 60)
    story.launch(51, 90)
    assert story.treat({}) == {".": "a1-50 b51-90"}
    assert story.report.runs[0].verdicts[1].carry_on == 1


def test_a_hole_does_not_lengthen_the_logging_interval(story):
    story.curves = {"loss": every(5)}
    story.launch(1, 20).train(46, 60)
    story.launch(16, 70)
    assert story.repair() == {".": "a5-15 b20-70", "branch-1": "a20-60"}


def test_a_hole_and_a_first_value_off_the_beat_leave_a_long_curve_its_interval(story):
    story.curves = {"loss": every(5)}
    story.open().log("loss", 4).train(5, 50).train(96, 110)
    story.launch(41, 120)
    assert story.repair() == {".": "a4-40 b45-120", "branch-1": "a45-110"}
