"""`merge`: runs in separate folders, judged as attempts of one job."""

import json
import shutil

import pytest
from support import JOBS, REAL, cli, files_under, name_of, needs_real_logs
from support.logs import event_files, runs_under, steps_in, write_attempt
from support.promises import assert_loaders_show_everything, points_in

import tfrepair
from tfrepair import TfrepairError
from tfrepair._base.options import options
from tfrepair._commands.edit.merge import merge


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def merged(paths, out, **keywords):
    return merge([str(path) for path in paths], str(out), options(), **keywords)


@needs_real_logs
def test_lightning_versions_become_one_curve(out):
    result = cli.tfrepair("merge", REAL / "events/lightning-resume-versions", "-o", out)
    assert result.returncode == 0
    steps = steps_in(out, "train_loss")
    assert list(runs_under(out)) == ["."]
    assert steps == sorted(set(steps))
    assert steps[0] < 100 and steps[-1] > 20_000
    assert tfrepair.check(out).ok
    assert_loaders_show_everything(out)


@pytest.mark.parametrize(
    "job", [job for job in JOBS if len(event_files(job / "logs")) > 1], ids=name_of
)
def test_a_job_spread_over_folders_merges_to_what_repair_gives(job, logs, out, tmp_path):
    for index, path in enumerate(event_files(job / "logs")):
        for folder in (logs / f"version_{9 + index}", tmp_path / "together"):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / path.name)
    tfrepair.repair(tmp_path / "together", tmp_path / "repaired")
    merged(sorted(logs.iterdir()), out)
    assert files_under(out) == files_under(tmp_path / "repaired")


@pytest.mark.parametrize("given", [["."], ["deep"], ["deep/b", "deep/a"]])
def test_child_runs_are_joined_by_name(given, logs, out):
    for attempt, steps, at in (("a", range(20), 0), ("b", range(15, 30), 100)):
        write_attempt(logs / "deep" / attempt / "train", steps, at)
        write_attempt(logs / "deep" / attempt / "validation", steps, at + 1)
        (logs / "deep" / attempt / "train" / "hparams.yaml").write_text(attempt)
    merged([logs / path for path in given], out)
    assert list(runs_under(out)) == ["train", "validation"]
    assert steps_in(out / "train") == steps_in(out / "validation") == list(range(30))
    assert (out / "train" / "hparams.yaml").read_text() == "b"


def test_files_of_the_same_name_both_survive_in_their_true_order(logs, out):
    for folder, steps, at in (("z", range(10), 0), ("a", range(10, 20), 100)):
        path = write_attempt(logs / folder, steps, at)
        path.rename(path.with_name("events.out.tfevents.1700000000.host"))
    report = merged([logs / "a", logs / "z"], out).result.report
    assert steps_in(out) == list(range(20))
    assert list(report.runs[0].outputs) == [path.name for path in event_files(out)]
    assert_loaders_show_everything(out)


def test_a_folder_that_began_as_a_copy_adds_no_point_twice(logs, out):
    write_attempt(logs / "a", range(20), 0)
    write_attempt(logs / "b", range(12), 0)
    write_attempt(logs / "b", range(15, 30), 100)
    merged([logs / "a", logs / "b", f"{logs}/a/"], out)
    assert steps_in(out) == list(range(30))


def test_an_attempt_from_zero_is_set_apart_or_stitched(logs, out):
    write_attempt(logs / "a", range(20), 100)
    write_attempt(logs / "b", range(10), 200)
    for folder, at in (("a", 0), ("b", 50)):
        write_attempt(logs / folder / "attempt-1", range(5), at)
    assert "add --stitch" in cli.tfrepair("merge", logs, "-o", out).stdout
    lengths = {name: len(points_in(run)["loss"]) for name, run in runs_under(out).items()}
    assert lengths == {".": 10, "attempt-1": 5, "attempt-2": 5, "attempt-3": 20}
    merged([logs], out, stitch=True, overwrite=True)
    assert steps_in(out) == list(range(30))


def test_the_report_leads_to_each_input_file(logs):
    old = write_attempt(logs / "a", range(20), 0)
    new = write_attempt(logs / "b", range(15, 30), 100)
    for paths, top in (([logs / "b", logs / "a"], logs / "b"), ([new, old], new.parent)):
        result = cli.tfrepair("merge", *paths, "--dry-run", "--format", "json")
        (run,) = json.loads(result.stdout)["runs"]
        assert (top / run["cuts"][0]["file"]).samefile(old)


def test_what_cannot_be_merged_is_refused(logs, out):
    for name in ("a/x", "a/y", "b/z"):
        write_attempt(logs / name, range(5), 0)
    for paths, target, message in (
        ([logs / "b"], out, "the only run"),
        ([logs / "a", logs / "b"], out, "no run in common"),
        ([logs / "a/x", logs / "a/y"], logs / "a/y/out", "lies inside"),
    ):
        with pytest.raises(TfrepairError, match=message):
            merged(paths, target)
        assert not target.exists()


def test_logs_without_a_clock_are_refused(tmp_path, out):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("step,loss\n1,2\n2,3\n")
    with pytest.raises(TfrepairError, match="without wall times"):
        merged([tmp_path / "a.csv", tmp_path / "b.csv"], out)
