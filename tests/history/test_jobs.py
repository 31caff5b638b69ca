"""Sibling runs that are one resumed job, and those that only look a little like one."""

import pytest
from support import CORPUS, JOBS, REAL_LOGS, needs_real_logs
from support.logs import event_files, write_attempt, write_file

import tfrepair

V0, V1, V2, V3 = (f"version_{number}" for number in range(4))


def jobs_in(*paths):
    """The folders of each job. Without `join`, the same jobs must be named."""
    jobs = [list(run.joined) for run in tfrepair.check(paths, join=True).runs if run.joined]
    notes = [f for f in tfrepair.check(paths).findings if "look like one resumed job" in f.message]
    assert {(f.id, f.severity) for f in notes} <= {("resumed-elsewhere", "info")}
    assert sorted(found.count for found in notes) == sorted(map(len, jobs))
    return jobs


@pytest.fixture
def judge(tmp_path, monkeypatch):
    """Takes each run's steps, with its start if it does not begin after the one before."""
    monkeypatch.chdir(tmp_path)

    def jobs_of(runs):
        for index, (name, steps) in enumerate(runs.items()):
            steps, at = steps if isinstance(steps, tuple) else (steps, 1000 * index)
            write_attempt(tmp_path / name, steps, at, tags=("loss", "lr"))
        return jobs_in(".")

    return jobs_of


ONE_JOB = {
    "overlap": {V0: range(130), V1: range(100, 200)},
    "clean hand-over": {V0: range(9, 100, 10), V1: range(109, 200, 10)},
    "unflushed tail": {V0: range(80), V1: range(100, 200)},
    "by time, not name": {"version_9": range(60), "version_10": range(50, 120), V0: range(99, 150)},
    "crash loop": {V0: range(130), V1: range(100, 110), V2: range(100, 110), V3: range(100, 300)},
    "not caught up": {V0: range(190), V1: range(100, 120)},
    "dated": {"runs/Dec31_23-00-00_a": range(130), "runs/Jan01_01-00-00_b": range(100, 200)},
    "names that need quotes": {"it's a $job": range(130), "a; b": range(100, 200)},
}


@pytest.mark.parametrize("runs", ONE_JOB.values(), ids=ONE_JOB)
def test_a_resumed_job_is_reported_once(judge, runs):
    assert judge(runs) == [list(runs)]


SEPARATE = {
    "sweep": {V0: range(100), V1: range(60), V2: range(200)},
    "sweep over intervals": {V0: range(1, 100), V1: range(10, 200, 10), V2: range(50, 300, 50)},
    "sweep over warm-ups": {V0: range(100), V1: range(20, 100), V2: range(50, 100)},
    "sweep from a checkpoint": {V0: range(100), V1: range(100, 150), V2: range(100, 150)},
    "named fine-tunes": {"base": range(100), "lr1": range(100, 150), "lr2": range(100, 170)},
    "fine-tunes at once": {V0: range(100), V1: range(100, 150), V2: (range(100, 170), 1010)},
    "train and validation": {"train": range(100), "validation": (range(50, 110), 50)},
    "evaluation afterwards": {"train": range(100), "eval": range(50, 101, 10)},
    "evaluation of some epochs": {"train": range(20), "eval": range(10, 15)},
    "far apart": {V0: range(100), V1: range(500, 600)},
    "not siblings": {"a/version_0": range(130), "b/version_1": range(100, 200)},
    "split off": {"attempt-1": range(130), "attempt-2": range(100, 200)},
    "either of two": {V0: range(130), V1: (range(140), 5), V2: range(100, 200)},
}


@pytest.mark.parametrize("runs", SEPARATE.values(), ids=SEPARATE)
def test_other_siblings_are_left_alone(judge, runs):
    assert judge(runs) == []


def test_the_resumed_member_of_a_sweep_is_picked_out(judge):
    runs = {"s0": range(200), "s1": range(130), "s2": range(200), "again": range(100, 200)}
    assert judge(runs) == [["s1", "again"]]


def test_two_jobs_in_one_folder(judge):
    runs = {V0: range(130), V1: range(100, 200), V2: range(70), V3: range(50, 200)}
    assert judge(runs) == [[V0, V1], [V2, V3]]


def test_other_tags_are_another_job(tmp_path):
    write_attempt(tmp_path / V0, range(130), 0, tags=("loss", "mlm", "nsp"))
    write_attempt(tmp_path / V1, range(100, 200), 1000, tags=("loss", "f1", "em"))
    assert jobs_in(tmp_path) == []


def test_runs_given_one_by_one_and_names_like_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_attempt("-a", range(130), 0)
    write_attempt("b", range(100, 200), 1000)
    assert jobs_in("b/", "-a") == [["-a", "b/"]]


@pytest.mark.parametrize(
    "run", ["hf_resume/logs", "lightning_resume/logs/lightning_logs/version_0", "tbx_resume/logs"]
)
def test_real_writers_attempts_in_folders_of_their_own(run, tmp_path):
    for index, file in enumerate(event_files(CORPUS / "jobs" / run)):
        write_file(tmp_path / f"version_{index}", file.read_bytes(), name=file.name)
    assert jobs_in(tmp_path) == [[V0, V1]]


def test_no_job_of_the_corpus_is_reported():
    assert jobs_in(*(job / "logs" for job in JOBS)) == []


@needs_real_logs
def test_published_logs():
    assert jobs_in(*REAL_LOGS) == [[V0, V1]]
