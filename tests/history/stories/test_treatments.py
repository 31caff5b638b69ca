"""A person's verdict, given with `--treat`."""

import pytest
from support.stories import tags


@pytest.mark.parametrize(
    ("verdict", "expected"),
    [
        ("resume:25", {".": "a1-25 b21-40"}),
        ("rerun", {".": "b21-40", "attempt-1": "a1-30"}),
        ("side", {".": "a1-30 b21-40"}),
    ],
)
def test_a_person_overrules_the_rule(story, verdict, expected):
    story.launch(1, 30)
    assert story.treat({story.launch(21, 40): verdict}) == expected
    assert story.report.runs[0].verdicts[1].treated


def test_a_resume_that_a_person_names_is_sure_even_beside_the_old_attempt(story):
    story.launch(1, 60)
    assert story.treat({story.launch(51, 90, wait=-20): "resume:50"}) == {".": "a1-50 b51-90"}
    assert story.cuts[0].evidence == "treated"


def test_a_verdict_is_on_the_launch_that_opened_the_file(story):
    story.launch(1, 30)
    launch = story.launch(21, 50).again(41, 60)
    assert story.treat({launch: "rerun"}) == {".": "b21-40 c41-60", "attempt-1": "a1-30"}


def test_side_holds_for_all_launches_that_were_appended_to_the_file(story):
    first, second = story.launch(1, 30), story.launch(21, 40)
    first.path.write_bytes(first.path.read_bytes() + second.path.read_bytes())
    second.path.unlink()
    assert story.treat({first: "side"}) == {".": "a1-30 b21-40"}
    assert story.verdicts == "side side"


def test_a_verdict_parts_the_files_of_one_process(story):
    story.launch(1, 30, pid=7)
    launch = story.launch(31, 40, pid=7, file=1)
    assert story.treat({launch: "rerun"}) == {".": "b31-40", "attempt-1": "a1-30"}


def test_a_verdict_parts_what_looks_like_ranks(story):
    story.launch(1, 30)
    launch = story.launch(1, 31, wait=-96)
    assert story.treat({launch: "rerun"}) == {".": "b1-31", "attempt-1": "a1-30"}


def test_the_first_launch_is_first_whatever_is_said(story):
    empty, first = story.open(), story.launch(1, 30)
    story.launch(21, 40)
    assert story.treat({empty: "rerun", first: "rerun"}) == {".": "b1-20 c21-40"}
    assert story.verdicts == "side first resume"


def test_a_resume_that_has_logged_nothing_yet_is_believed(story):
    story.launch(1, 30)
    assert story.treat({story.open(): "resume:20"}) == {".": "a1-20", "branch-1": "a21-30"}


def test_a_verdict_bears_on_the_latest_stage(story):
    story.launch(1, 90)
    story.launch(1, 30, tags("tuned"))
    launch = story.launch(21, 40, tags("tuned"))
    assert story.treat({launch: "resume:20"}, "tuned") == {".": "b1-20 c21-40"}
    assert story.curve("loss") == {".": "a1-90"}


def test_a_resume_under_new_tags_sets_the_tail_aside(story):
    story.launch(1, 30)
    launch = story.launch(21, 40, tags("new"))
    assert story.treat({launch: "resume:20"}) == {".": "a1-20", "branch-1": "a21-30"}


def test_a_side_process_does_not_show_what_the_training_logs(story):
    monitor = story.launch(1, 400, tags("gpu"))
    story.launch(1, 30, wait=-900)
    story.launch(21, 40)
    assert story.treat({monitor: "side"}) == {".": "b1-20 c21-40"}


def test_a_test_that_is_named_a_side_process_is_not_woven_in(story):
    story.launch(1, 20).train(31, 40)
    test = story.launch(25, 25)
    assert story.treat({test: "side"}) == {".": "a1-40 b25"}


def test_a_resume_from_before_the_log_began_sets_all_of_it_aside(story):
    story.launch(41, 60)
    assert story.treat({story.launch(6, 70): "resume:5"}) == {".": "b6-70", "branch-1": "a41-60"}


def test_a_later_resume_passes_over_one_that_shares_no_curve_with_it(story):
    story.launch(1, 30)
    renamed = story.launch(21, 40, tags("new"))
    story.launch(26, 26)
    assert story.treat({renamed: "resume:20"}) == {".": "a1-25 c26", "branch-1": "a26-30"}
    assert story.curve("new") == {"branch-2": "b21-40"}


def test_a_resume_that_shares_no_curve_with_the_attempt_before_cuts_nothing_of_it(story):
    story.launch(41, 60)
    renamed = story.launch(61, 70, tags("new"))
    launch = story.launch(6, 70)
    assert story.treat({renamed: "resume:60", launch: "resume:5"}, "new") == {".": "b61-70"}


def test_a_later_verdict_may_go_back_past_an_earlier_one(story):
    story.launch(1, 30)
    earlier, later = story.open(), story.open()
    assert story.treat({earlier: "resume:20", later: "resume:10"})["."] == "a1-10"


def test_files_that_no_verdict_names_are_judged_as_ever(story):
    story.launch(1, 50).again(41, 80)
    expected = {".": "c71-90", "attempt-1": "a1-40 b41-80"}
    assert story.treat({story.launch(71, 90): "rerun"}) == expected
