"""Logs of real writers: jobs with a known history, and logs that people published."""

import json

import pytest
from support import JOBS, REAL_LOGS, files_under, ids, name_of
from support.logs import event_files, records_in, runs_under, values_in
from support.promises import assert_loaders_show_everything, points_in

import tfrepair

ALL_LOGS = [pytest.param(job / "logs", id=job.name) for job in JOBS]
ALL_LOGS += [pytest.param(log, id=log.name) for log in REAL_LOGS]


@pytest.mark.parametrize("job", JOBS, ids=name_of)
def test_job_repairs_to_its_true_history(job, tmp_path):
    truth = json.loads((job / "truth.json").read_text())
    report = tfrepair.repair(job / "logs", tmp_path)
    for run in {*truth["scalars"], *truth["others"]}:
        expected = {t: list(map(tuple, p)) for t, p in truth["scalars"].get(run, {}).items()}
        expected |= {t: [(s, None) for s in p] for t, p in truth["others"].get(run, {}).items()}
        found = points_in(tmp_path / run)
        for tag, points in expected.items():
            if truth.get("extra_points_allowed"):
                assert set(points) <= set(found[tag]), (run, tag)
            elif truth.get("order_free"):
                assert sorted(found[tag]) == sorted(points), (run, tag)
            else:
                assert found[tag] == points, (run, tag)
        assert truth.get("extra_points_allowed") or found.keys() == expected.keys()
    for run, tags in truth.get("strays", {}).items():
        found = points_in(tmp_path / run / "strays")
        assert found == {tag: list(map(tuple, points)) for tag, points in tags.items()}
    assert ("rerun" in ids(report)) == (truth["expect"] == "rerun")
    if truth["expect"] != "purge":
        assert "orphaned-steps" not in ids(report)


@pytest.mark.parametrize("logs", ALL_LOGS)
def test_all_three_loaders_show_the_output(logs, tmp_path):
    tfrepair.repair(logs, tmp_path)
    assert_loaders_show_everything(tmp_path)


@pytest.mark.parametrize("logs", ALL_LOGS)
@pytest.mark.parametrize(
    "options",
    [{}, {"rerun": "keep"}, {"rerun": "drop"}, *({"purge": p} for p in ("start", "steps", "none"))],
    ids=lambda options: "-".join(options.values()) or "auto",
)
def test_a_second_repair_changes_nothing(logs, options, tmp_path):
    first = tfrepair.repair(logs, tmp_path / "once", **options)
    second = tfrepair.repair(tmp_path / "once", tmp_path / "twice", **options)
    assert second.ok, second.findings
    assert files_under(tmp_path / "twice") == files_under(tmp_path / "once")
    assert first == tfrepair.check(logs, **options)


@pytest.mark.parametrize("logs", ALL_LOGS)
def test_every_value_is_copied_or_counted_as_an_orphan(logs, tmp_path):
    report = tfrepair.repair(logs, tmp_path / "clean")
    tfrepair.repair(logs, tmp_path / "all", purge="none")

    def values(logdir):
        runs = runs_under(logdir).values()
        return [value for run in runs for found in values_in(run).values() for _, value in found]

    kept, logged = values(tmp_path / "clean"), values(tmp_path / "all")
    dropped = [cut.points for run in report.runs for cut in run.cuts if not cut.moved_to]
    assert len(logged) - len(kept) == sum(sum(points.values()) for points in dropped)
    hparams = [[v for v in found if v.tag.startswith("_hparams_")] for found in (kept, logged)]
    assert len(hparams[0]) == len(hparams[1])
    source = b"".join(files_under(logs).values())
    for run in runs_under(tmp_path / "clean").values():
        for path in event_files(run):
            assert all(found in source for found in records_in(path.read_bytes())[1::25])


@pytest.mark.parametrize("logs", ALL_LOGS)
def test_a_run_with_no_findings_comes_out_identical(logs, tmp_path):
    report = tfrepair.repair(logs, tmp_path)
    for run in {run.name for run in report.runs} - {finding.run for finding in report.findings}:
        assert [(p.name, p.read_bytes()) for p in event_files(tmp_path / run)] == [
            (p.name, p.read_bytes()) for p in event_files(logs / run)
        ]
