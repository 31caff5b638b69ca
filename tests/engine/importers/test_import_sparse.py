"""Lightning's `metrics.csv` and Hugging Face's `trainer_state.json`."""

import json
import math

import pytest
from support.imports import SAMPLES, places, points, saved

import tfrepair

STATE = (SAMPLES / "trainer_state.json").read_text()


def lightning(*rows):
    """Each row is a step, and the one metric that it logs. Its value counts the rows."""
    names = ["test_acc", "train_loss", "val_loss"]
    lines = ["epoch,step," + ",".join(names)]
    for count, (step, kind) in enumerate(rows):
        cells = (str(count) if name.startswith(kind) else "" for name in names)
        lines.append(f"{step // 100},{step}," + ",".join(cells))
    return "\n".join([*lines, ""])


def training(first, last):
    rows = []
    for step in range(first, last + 1, 50):
        rows += [(step, "train"), (step, "val")] if step % 100 == 99 else [(step, "train")]
    return rows


def steps(path, tag):
    return {run: [step for step, _ in tags.get(tag, [])] for run, tags in points(path).items()}


def test_a_test_row_at_an_earlier_step_is_no_restart():
    path = SAMPLES / "metrics.csv"
    found = points(path)["."]
    assert found["test_acc"] == [(0, 0.8125)]
    assert [step for step, _ in found["train_loss"]] == list(range(49, 400, 50))
    assert (found["epoch"][-1], found["epoch_at_earlier_step"]) == ((399, 3), [(0, 0)])
    assert places(tfrepair.check(path)) == []


def test_validating_old_checkpoints_cuts_nothing(tmp_path):
    path = saved(tmp_path, lightning(*training(49, 399), (99, "val"), (199, "val")))
    assert steps(path, "val_loss") == {".": [99, 199, 299, 399, 99, 199]}
    assert steps(path, "train_loss") == {".": list(range(49, 400, 50))}
    assert places(tfrepair.check(path)) == [("counter-reset", 14)]


def test_a_resume_keeps_the_validation_that_opens_it(tmp_path):
    path = saved(tmp_path, lightning(*training(49, 349), (220, "val"), *training(249, 399)))
    assert points(path)["."]["val_loss"] == [(99, 2), (199, 5), (220, 10), (299, 13), (399, 16)]
    assert steps(path, "train_loss") == {".": list(range(49, 400, 50))}


def test_a_test_row_stays_with_the_history_that_a_rerun_replaces(tmp_path):
    path = saved(tmp_path, lightning(*training(49, 299), (0, "test"), *training(49, 199)))
    assert steps(path, "test_acc") == {"attempt-1": [0], ".": []}
    assert places(tfrepair.check(path)) == [("rerun", 12)]


def test_versions_joined_with_cat(tmp_path):
    later = "step,train_loss,epoch\n249,7,2\n299,8,2\n"
    path = saved(tmp_path, lightning(*training(49, 349)) + later)
    assert points(path)["."]["train_loss"][-3:] == [(199, 4), (249, 7), (299, 8)]


def test_rows_that_lost_their_empty_last_cells(tmp_path):
    clean = lightning(*training(49, 299))
    trimmed = saved(tmp_path, clean.replace(",\n", "\n"), "trimmed.csv")
    assert points(trimmed) == points(saved(tmp_path, clean))


def test_tags_are_the_trainers_own():
    found = points(SAMPLES / "trainer_state.json")["."]
    assert found["eval/loss"] == [(20, 1.25), (40, 0.625)]
    assert found["train/loss"][0] == (10, 2)
    assert found["train/train_runtime"] == [(40, 61.5)]
    assert places(tfrepair.check(SAMPLES / "trainer_state.json")) == []


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(json.loads(STATE)),
        json.dumps(json.loads(STATE)["log_history"]),
        STATE.replace("\n", "\r\n").encode("utf-16"),
        "\ufeff// saved by hand\n" + STATE.replace("}\n  ]", "},\n  ]"),
    ],
    ids=["one line", "the list alone", "utf-16", "edited"],
)
def test_a_state_as_people_save_it(tmp_path, content):
    assert points(saved(tmp_path, content, "state.txt")) == points(SAMPLES / "trainer_state.json")


def test_values_of_every_json_type(tmp_path):
    entry = {"step": 1, "a": math.nan, "b": None, "c": True, "d": "text", "test_e": {"f": [2**60]}}
    found = points(saved(tmp_path, json.dumps({"log_history": [entry]})))["."]
    assert math.isnan(found.pop("train/a")[0][1])
    assert found == {"test/e/f/0": [(1, 2**60)], "train/c": [(1, 1)], "train/d": [(1, "text")]}


def test_a_state_that_is_cut_short_keeps_its_whole_entries(tmp_path):
    path = saved(tmp_path, STATE[: STATE.index('"eval_loss"')])
    assert steps(path, "train/loss") == {".": [10, 20]}
    assert places(tfrepair.check(path)) == [("torn-tail", 18)]


@pytest.mark.parametrize("broken", ['"step": oops', '"stop": 10', '"step": ' + "[" * 9999], ids=len)
def test_a_bad_entry_costs_only_itself(tmp_path, broken):
    path = saved(tmp_path, STATE.replace('"step": 10', broken))
    assert steps(path, "train/loss") == {".": [20, 30, 40]}
    assert places(tfrepair.check(path)) == [("malformed-line", 6)]


@pytest.mark.parametrize("indent", ["", "\n"])
@pytest.mark.parametrize(
    "broken", ['[{"a":oops}]', '[{"a":1]', '{"a":{"step":oops}}', '"a}]', "1}", "[[1, 2]"]
)
def test_a_broken_nested_entry_spares_those_after_it(tmp_path, broken, indent):
    entries = [f'{{"loss":1,"x":{broken if step == 2 else 0},"step":{step}}}' for step in range(5)]
    path = saved(tmp_path, '{"log_history":[' + f",{indent}".join(entries) + '],"max_steps":4}')
    assert steps(path, "train/loss") == {".": [0, 1, 3, 4]}
    assert {id for id, _ in places(tfrepair.check(path))} == {"malformed-line"}


def fabric(losses):
    return "loss,step\n" + "".join(f"{loss},{row % 100}\n" for row, loss in enumerate(losses))


def test_fabrics_default_step_is_one_history(tmp_path):
    path = saved(tmp_path, fabric(1 / row for row in range(1, 351)))
    assert steps(path, "loss") == {".": list(range(350))}
    report = tfrepair.repair(path, tmp_path / "clean.csv")
    assert (places(report), report.ok) == ([("counter-reset", 102)], True)
    assert (tmp_path / "clean.csv").read_bytes() == path.read_bytes()


def test_a_job_of_a_hundred_steps_that_ran_twice_is_a_rerun(tmp_path):
    path = saved(tmp_path, fabric([1 / row for row in range(1, 101)] * 2))
    assert steps(path, "loss") == {"attempt-1": list(range(100)), ".": list(range(100))}


def test_other_json_is_refused(tmp_path):
    with pytest.raises(tfrepair.TfrepairError, match="no 'log_history'"):
        tfrepair.check(saved(tmp_path, '{"model_type": "bert"}'))
