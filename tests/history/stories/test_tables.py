"""Imported logs, which have one writer and no clock."""

import pytest
from support.stories import after, every, tags


def test_a_table_is_cut_where_its_step_goes_back(story):
    story.rows(1, 30, {"loss": every(2), "lr": every(2), "val": every(7)})
    story.rows(21, 40, {"loss": every(2), "lr": every(2), "val": every(7)})
    assert story.imported("val") == {".": "a7-14 b21-35"}
    assert story.cuts[0].step == 21


def test_one_row_is_a_resume_and_no_evaluation(story):
    story.curves = tags("loss", axis=every(10))
    story.rows(1, 90)
    story.rows(70, 70)
    assert story.imported() == {".": "a10-60 b70", "branch-1": "a70-90"}


def test_one_row_from_scratch_is_a_rerun(story):
    story.rows(1, 30)
    story.rows(1, 1)
    assert story.imported() == {".": "b1", "attempt-1": "a1-30"}


def test_new_columns_from_scratch_are_a_rerun(story):
    story.rows(1, 30)
    story.rows(1, 5, tags("new"))
    assert story.imported() == {"attempt-1": "a1-30"}


def test_new_columns_from_midway_are_more_of_the_job(story):
    story.rows(1, 30)
    story.rows(21, 40, tags("new"))
    assert story.imported() == {".": "a1-30"}


def test_a_rerun_whose_first_row_comes_later_is_a_rerun(story):
    story.rows(1, 30)
    story.rows(1, 40, {"loss": every(5)})
    assert story.imported() == {".": "b5-40", "attempt-1": "a1-30"}


@pytest.mark.parametrize("key", ["step", "epoch"])
def test_columns_that_wait_for_an_episode_have_no_vote(story, key):
    story.rows(1, 30, tags("loss") | tags("a", "b", axis=after(2)), key)
    story.rows(1, 40, tags("loss") | tags("a", "b", axis=after(17)), key)
    assert story.imported() == {".": "b1-40", "attempt-1": "a1-30"}


def test_a_cut_in_a_table_claims_no_start(story):
    story.rows(1, 30)
    story.rows(21, 40)
    assert story.imported() == {".": "a1-20 b21-40"}
    assert story.cuts[0].evidence == "resume"


def test_steps_that_equal_the_row_numbers_are_not_seconds(story):
    story.rows(3, 30, key="step")
    story.rows(21, 40, key="step")
    assert story.imported() == {".": "a3-20 b21-40"}
