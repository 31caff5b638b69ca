"""`watch` as a process, beside real writers. Both are killed and started again at random."""

import json
import math
import random
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.backend import ask, fetch, real_tensorboard
from support.cli import COMMAND, tfrepair
from support.live import history_of, python_loader, rust_loader, wait_for
from support.logs import write_attempt

from tfrepair import check, repair

pytestmark = pytest.mark.slow

# Logs one step for each line that it is sent, and resumes from its last checkpoint.
JOB = """
import sys, time
from pathlib import Path
from tensorboardX import SummaryWriter

folder, attempt, with_start = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "start"
checkpoint = folder.with_name(folder.name.partition("_")[0] + ".step")
step = int(checkpoint.read_text()) if checkpoint.exists() else 0
purge_step = step + 1 if with_start and step else None
# `flush` misses what is still queued, so the writer must also flush by itself.
options = {"purge_step": purge_step, "filename_suffix": f"-{attempt}", "flush_secs": 0.05}
writer = SummaryWriter(str(folder), **options)
for line in sys.stdin:
    step += 1
    writer.add_scalar("loss", attempt + 1 / step, step)
    writer.add_scalar("by_sample", attempt, step * 64)
    if step % 7 == 0:
        writer.add_scalar("val", attempt, step)
    time.sleep(0.003)
    writer.flush()
    if step % 20 == 0:
        checkpoint.with_suffix(".new").write_text(str(step))
        checkpoint.with_suffix(".new").replace(checkpoint)
    print(step, flush=True)
"""


@pytest.fixture
def launch():
    with ExitStack() as stack:

        def launch(*command):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(map(str, command), text=True, **pipes))
            stack.callback(process.kill)
            return process

        yield launch


def test_jobs_and_the_watcher_are_killed_at_random(tmp_path, launch):
    logs, out, chance = tmp_path / "logs", tmp_path / "out", random.Random(0)
    logs.mkdir()

    def start_watcher():
        watcher = launch(*COMMAND, "watch", logs, "-o", out, "--interval=0.03", "--format=json")
        assert json.loads(watcher.stdout.readline())["action"] == "start"
        return watcher

    watcher = start_watcher()
    with python_loader(out) as python, rust_loader(out) as rust:
        (out / "probe").rename(tmp_path / "probe")  # `watch` refuses event files of others
        for attempt in range(3):
            jobs = [
                launch(sys.executable, "-c", JOB, logs / kind, attempt, kind)
                for kind in ("plain", "start")
            ]
            for job in chance.sample(jobs, 2):
                print("\n" * 200, file=job.stdin, flush=True)
                for _ in range(chance.randint(25, 70)):
                    assert job.stdout.readline()
                job.kill()
                job.wait()
                python()
                if chance.random() < 0.6:
                    watcher.kill()
                    watcher.wait()
                    watcher = start_watcher()
        report = repair(logs, tmp_path / "repaired")
        assert all(run.orphaned_points for run in report.runs)
        history = history_of(tmp_path / "repaired")
        wait_for(lambda: python() == history, "the Python loader shows the repaired history")
        wait_for(lambda: history_of(out) == history, "the mirror is at rest")
        (tmp_path / "probe").rename(out / "probe")
        assert rust() == history
    watcher.send_signal(signal.SIGTERM)
    lines, errors = watcher.communicate(timeout=60)
    assert (watcher.returncode, errors) == (0, "")
    assert [json.loads(line) for line in lines.splitlines()][-1]["action"] == "stop"
    assert check(out).ok and not (out / ".tfrepair-staging").exists()


def test_the_text_log_and_ctrl_c(tmp_path, launch):
    write_attempt(tmp_path / "logs/a\x1b[2J\nb", range(50), 0)
    write_attempt(tmp_path / "logs/a\x1b[2J\nb", range(30, 60), 100)
    watcher = launch(*COMMAND, "watch", tmp_path / "logs", "-o", tmp_path / "out")
    lines = [watcher.stdout.readline().split()[1:4] for _ in range(3)]
    assert [line[0] for line in lines] == ["start", "finding", "add"]
    assert lines[1][1:] == [r"a\x1b[2J\nb:", "orphaned-steps"]
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(60) == 130


@pytest.mark.parametrize("option", ["--interval=0", "--interval=nan", "--format=xml"])
def test_bad_usage(option, tmp_path):
    result = tfrepair("watch", tmp_path, "-o", tmp_path.parent / "unused", option)
    assert result.returncode == 2 and option.partition("=")[0] in result.stderr


def test_tensorboard_shows_a_job_in_new_folders_as_one_growing_curve(tmp_path, launch):
    logs, out, curve = tmp_path / "logs", tmp_path / "out", {}
    logs.mkdir()
    watcher = launch(*COMMAND, "watch", logs, "-o", out, "--join", "--interval=0.05")
    assert "start" in watcher.stdout.readline()

    def shown():
        answer = fetch(url, "/data/plugin/scalars/scalars?run=version_0&tag=loss")
        rows = json.loads(answer.body) if answer.status == 200 else []
        return [(step, math.ceil(value) - 1) for _, step, value in rows]

    with real_tensorboard(out, "--reload_interval=1") as url:
        for attempt, stretches in enumerate([(30, 23), (5, 25), (3, 20)]):
            job = launch(sys.executable, "-c", JOB, logs / f"version_{attempt}", attempt, "plain")
            for count in stretches:
                print("\n" * (count - 1), file=job.stdin, flush=True)
                new = {int(job.stdout.readline()): attempt for _ in range(count)}
                curve = {step: by for step, by in curve.items() if step < min(new)} | new
                whole = list(curve.items())
                # The writer's thread may not have passed its last step on.
                wait_for(lambda want=whole: shown() in (want, want[:-1]), "it grows")
            job.kill()
            job.wait()
        wait_for(lambda: ask(url, "runs") == ["version_0"], "one run is left")
    assert list(curve.values()) == [0] * 40 + [1] * 20 + [2] * 23
