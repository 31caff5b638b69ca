"""Whose checkpoint a resume loaded."""

import pytest
from support.stories import every, tags


def test_a_resume_that_only_the_older_history_leads_up_to_goes_on_with_it(story):
    story.launch(1, 200)
    story.launch(1, 10)
    story.launch(191, 220)
    assert story.repair() == {".": "a1-190 c191-220", "attempt-1": "b1-10"}


def test_an_older_history_that_fell_short_is_no_second_parent(story):
    for last in (10, 38, 50):
        story.launch(1, last)
    story.launch(41, 60)
    assert story.repair() == {".": "c1-40 d41-60", "attempt-1": "a1-10", "attempt-2": "b1-38"}


def test_an_older_history_that_began_at_the_checkpoint_is_no_second_parent(story):
    story.launch(41, 50)
    story.launch(1, 50)
    story.launch(41, 60)
    assert story.repair() == {".": "b1-40 c41-60", "attempt-1": "a41-50"}


def test_an_older_history_under_other_tags_is_no_second_parent(story):
    story.launch(1, 50, tags("loss", axis=every(10)))
    story.curves = tags("a", "b") | {"loss": every(10)}
    story.launch(1, 50)
    story.launch(41, 60)
    assert story.repair("a") == {".": "b1-40 c41-60"}


def test_a_resume_whose_parents_log_is_missing_goes_on_from_the_nearest(story):
    story.launch(1, 200)
    story.launch(21, 30)
    story.launch(901, 920)
    assert story.repair() == {".": "a1-200 c901-920", "branch-1": "b21-30"}


def test_a_resume_that_logs_more_rarely_still_follows_its_parent(story):
    story.launch(1, 200)
    story.launch(21, 130)
    story.launch(131, 300, {"loss": every(60)}, wait=1)
    assert story.repair() == {".": "a1-20 b21-130 c180-300", "branch-1": "a21-200"}


def test_a_resume_that_logs_more_often_still_follows_its_parent(story):
    story.launch(1, 300, {"loss": every(20)})
    story.launch(41, 119, {"loss": every(20)})
    story.launch(119, 130, wait=1)
    assert story.repair() == {".": "a20-40 b60-100 c119-130", "branch-1": "a60-300"}


def test_a_long_wait_is_no_time_to_have_trained_unseen(story):
    story.launch(1, 300)
    story.launch(21, 30)
    story.launch(291, 320, wait=9000)
    assert story.repair() == {".": "a1-290 c291-320", "branch-1": "b21-30"}


def test_a_tag_that_is_added_at_a_resume_is_no_counter(story):
    story.launch(1, 30)
    story.launch(31, 60, tags("loss", "new"))
    story.launch(51, 80, tags("loss", "new"))
    assert story.repair("new") == {".": "b31-50 c51-80"}


def test_a_resume_passes_over_an_attempt_that_lacks_its_finest_curve(story):
    story.curves = {"loss": every(1), "a": every(2), "b": every(2)}
    story.launch(1, 40)
    story.launch(41, 60, tags("a", "b", axis=every(2)))
    story.launch(51, 80)
    assert story.repair("a") == {".": "a2-40 b42-50 c52-80"}


@pytest.mark.parametrize(
    ("host", "last", "wait", "is_in_doubt"),
    [("y", 50, 30, True), ("x", 50, 30, False), ("y", 50, 90000, False), ("y", 5, 30, False)],
)
def test_a_later_history_on_another_host_may_be_the_true_parent(
    story, host, last, wait, is_in_doubt
):
    story.launch(1, 210, host="x")
    story.launch(201, 220, host="x")
    story.launch(1, 5 * last, host=host, wait=wait)
    assert any("branch" in run for run in story.repair()) == is_in_doubt
    assert story.says("may be that of another history") == is_in_doubt


def test_doubt_about_a_resumes_history_passes_to_the_next_resume(story):
    story.launch(1, 210, host="x")
    story.launch(201, 510, host="x")
    story.launch(501, 520, host="x")
    story.launch(1, 210, host="y")
    story.repair()
    assert [bool(cut.moved_to) for cut in story.cuts] == [True, True]


def test_a_job_that_moves_between_hosts_is_no_rival_to_itself(story):
    story.launch(1, 5, host="x")
    story.launch(1, 210, host="x")
    story.launch(201, 220, host="y")
    assert story.repair() == {".": "b1-200 c201-220", "attempt-1": "a1-5"}


def test_a_launch_whose_steps_cannot_be_followed_may_have_saved_the_checkpoint(story):
    story.curves = {"flat": every(1)}
    story.launch(1, 30)
    job = story.launch(1, 5)
    for _ in range(4):
        job.again(1, 5, wait=0)
    story.launch(21, 40)
    assert story.treat({}, "flat")["branch-1"] == "a21-30"
    assert story.says("could not be followed")


def test_a_side_process_whose_steps_cannot_be_followed_casts_no_doubt(story):
    story.launch(1, 30)
    story.launch(1, 20, {"flat/batch": lambda at: at.step % 4})
    story.launch(21, 40)
    assert story.repair() == {".": "a1-20 c21-40"}


def test_a_dip_in_a_resume_casts_no_doubt_on_the_next(story):
    story.launch(1, 20)
    story.launch(21, 30).log("loss", 0).train(31, 50)
    story.launch(41, 60)
    assert story.repair() == {".": "a1-20 b21-40 c41-60", "strays": "b0"}


def test_a_launch_of_one_step_is_not_the_parent_of_a_resume_far_ahead(story):
    story.launch(1, 30)
    story.launch(1, 1)
    story.launch(21, 40)
    assert story.repair() == {".": "a1-20 c21-40", "strays": "b1"}


def test_a_launch_of_one_step_is_not_the_parent_of_a_rerun(story):
    story.launch(1, 30)
    story.launch(1, 1)
    story.launch(1, 40)
    assert story.repair() == {".": "c1-40", "attempt-1": "a1-30", "strays": "b1"}
