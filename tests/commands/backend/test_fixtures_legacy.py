"""`fixtures --layout legacy` against the real serializer's files."""

import json
import random

import numpy as np
import pytest
from support import files_under, ids
from support import summaries as make
from support.backend import FIXTURES, parsed
from support.cli import tfrepair
from support.logs import EPOCH, image, scalar, start, tensor_scalar, version, write_file

from tfrepair import write_fixtures
from tfrepair._commands.backend.fixtures.reservoir import kept_indices

LOGS = FIXTURES / "legacy" / "logs"


def contents(folder):
    found = {name: parsed(name, data) for name, data in files_under(folder).items()}
    for entry in found["runs.json"].values():
        entry.update({key: sorted(tags) for key, tags in entry.items() if isinstance(tags, list)})
    return found


def legacy_of(tmp_path, *records, **options):
    write_file(tmp_path / "logs" / "r", version(), *records)
    write_fixtures(tmp_path / "logs", tmp_path / "out", layout="legacy", **options)
    return contents(tmp_path / "out")


@pytest.mark.parametrize(
    ("case", "purge"),
    [("legacy", "start"), ("legacy-sampled", "start"), ("legacy-sampled", "auto")],
)
def test_the_files_are_the_serializers(case, purge, tmp_path):
    write_fixtures(FIXTURES / case / "logs", tmp_path, layout="legacy", purge=purge)
    assert contents(tmp_path) == contents(FIXTURES / case / "expected")


def test_the_restart_rule_adds_only_child_runs(tmp_path):
    write_fixtures(LOGS, tmp_path, layout="legacy")
    ours, theirs = contents(tmp_path), contents(FIXTURES / "legacy" / "expected")
    kept, stray = (
        f"scalars_run_exp_1_2Feval{run}_tag_back_7Estep.json" for run in ("", "_2Fstrays")
    )
    assert ours[kept] + ours[stray] == theirs[kept]
    assert {n for n in theirs if ours[n] != theirs[n]} == {kept, "runs.json", "scalars.json"}
    assert ours["runs.json"].keys() - theirs["runs.json"].keys() == {
        "train/branch-1",
        "exp 1/eval/strays",
    }


def test_an_old_call_needs_only_its_command_changed(tmp_path):
    call = ["fixtures", f"--logdir={LOGS}", f"--target={tmp_path}"]
    assert tfrepair(*call).returncode == 0
    assert contents(tmp_path) == contents(FIXTURES / "legacy" / "expected")
    assert tfrepair(*call).returncode == 2
    assert tfrepair(*call, "--overwrite", "--purge_orphaned_data=False").returncode == 0
    assert len(contents(tmp_path)["scalars_run_train_tag_orphan_only.json"]) == 1
    assert tfrepair(*call, "--overwrite=True", "--purge_orphaned_data").returncode == 0
    assert contents(tmp_path)["scalars_run_train_tag_orphan_only.json"] == []


def test_the_old_logdir_may_name_several_folders(tmp_path):
    spec = f"a:{LOGS / 'train'},b:{LOGS / 'exp 1'}"
    assert tfrepair("fixtures", "--logdir", spec, "--target", tmp_path / "out").returncode == 0
    assert sorted(contents(tmp_path / "out")["runs.json"]) == ["a/.", "b/eval"]
    clash = tfrepair(
        "fixtures", "--logdir", f"{LOGS}/train,{LOGS}/exp 1/eval", "-o", tmp_path / "x"
    )
    assert (clash.returncode, (tmp_path / "x").exists()) == (2, False)
    assert "two runs would be called '.'" in clash.stderr


@pytest.mark.parametrize("keep_last", [True, False])
@pytest.mark.parametrize(("count", "cap"), [(5, 1), (5, 4), (51, 50), (999, 4), (300_000, 500)])
def test_the_reservoir_draws_as_the_original_did(count, cap, keep_last):
    draws, items = random.Random(0), []
    for item in range(count):
        if len(items) < cap:
            items.append(item)
        elif (slot := int(draws.random() * (item + 1))) < cap:
            del items[slot]
            items.append(item)
        elif keep_last:
            items[-1] = item
    assert kept_indices(count, cap, keep_last).tolist() == items


def test_sampling_runs_over_the_surviving_points(tmp_path):
    records = [*(scalar("loss", s) for s in range(1500)), start(1200, EPOCH + 2000)]
    records += (scalar("loss", s, -s, EPOCH + 1000 + s) for s in range(1200, 2000))
    files = legacy_of(tmp_path, *records)
    points = [(step, value) for _, step, value in files["scalars_run_r_tag_loss.json"]]
    assert points == [(s, s if s < 1200 else -s) for s in kept_indices(2000, 1000)]


def test_names_that_collide_or_are_too_long_are_kept_and_indexed(tmp_path):
    tags = ["a b", "a_b", "损失", "损" * 100, "损" * 101, "../x"]
    files = legacy_of(tmp_path, *(scalar(tag, 0, value) for value, tag in enumerate(tags)))
    index = files["index.json"]
    assert (index["version"], index["layout"]) == (1, "legacy")
    names = {
        "a_b": "scalars_run_r_tag_a_b.json",
        "损失": "scalars_run_r_tag__E6_8D_9F_E5_A4_B1.json",
        "../x": "scalars_run_r_tag_.._2Fx.json",
    }
    assert len(index["requests"]) == 3
    names |= {entry["params"]["tag"]: entry["file"] for entry in index["requests"]}
    assert [files[names[tag]][0][2] for tag in tags] == [0, 1, 2, 3, 4, 5]
    assert all(data.isascii() for data in files_under(tmp_path / "out").values())


def test_tf2_summaries_appear_under_the_same_routes(tmp_path):
    files = legacy_of(
        tmp_path,
        tensor_scalar("loss", 3, 0.5),
        make.tensor("histograms", "w", 3, np.array([[0.0, 2, 1], [2, 4, 3]])),
        make.images("in", 3, make.png(1), make.png(2)),
        make.images("in/0", 3, make.png(3)),
        make.tensor("audio", "tone", 3, [[b"RIFF", b""]]),
    )
    assert files["scalars_run_r_tag_loss.json"][0][1:] == [3, 0.5]
    assert files["histograms_run_r_tag_w.json"][0][2] == [0, 4, 4, 10, 28, [2, 4], [1, 3]]
    assert files["compressedHistograms_run_r_tag_w.json"][0][2][-1] == [10000, 4]
    assert files["runs.json"]["r"]["images"] == ["in/0", "in/0_", "in/1"]
    assert files["individualImage_index_0_tag_in_2F1_run_r.png"] == make.png(2)
    assert files["individualImage_index_0_tag_in_2F0_run_r.png"] == make.png(3)
    assert files["audio_run_r_tag_tone.json"][0]["content_type"] == "audio/wav"


def test_one_tag_may_hold_several_kinds(tmp_path):
    steps = range(60)
    records = [
        r for s in steps for r in (scalar("w", s), make.histogram("w", s), image("w", s, b"x"))
    ]
    files = legacy_of(tmp_path, *records)
    assert [step for _, step, _ in files["scalars_run_r_tag_w.json"]] == list(steps)
    assert [row[1] for row in files["histograms_run_r_tag_w.json"]] == list(kept_indices(60, 50))
    assert [row["step"] for row in files["images_run_r_tag_w.json"]] == list(kept_indices(60, 4))


def test_a_value_that_cannot_be_decoded_is_reported_and_costs_no_other(tmp_path):
    bad = make.tensor("histograms", "w", 0, np.zeros((2, 2)))
    write_file(
        tmp_path / "logs", version(), bad, make.tensor("histograms", "w", 1, np.ones((1, 3)))
    )
    report = write_fixtures(tmp_path / "logs", tmp_path / "out", layout="legacy")
    assert ids(report) == ["malformed-value"]
    rows = json.loads((tmp_path / "out" / "histograms_run_._tag_w.json").read_text())
    assert [row[1] for row in rows] == [1]
