"""The benchmark's harness. Nothing here judges a speed."""

import math
import subprocess
import sys
from importlib import import_module

import pytest
from support import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs wait4")


@pytest.fixture
def timing(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module("timing")


def bench_in(folder, timing, minutes=math.inf):
    options = {"repeat": 2, "scale": 1, "cpu": False, "only": [], "verbose": False}
    return timing.Bench(folder, minutes=minutes, **options)


def test_a_command_or_a_log_that_fails_costs_only_its_own_figures(tmp_path, timing):
    bench, check = bench_in(tmp_path, timing), timing.tfrepair("check LOG")
    (no_log,) = bench.compare(timing.Log("no such shape", 2), check)
    failed, done = bench.compare(timing.Log("scalars", 2), timing.python("1 / 0"), check)
    assert str(no_log) == str(failed) == failed.memory == "failed" and bench.failures == 2
    assert done.seconds > 0 and done.megabytes > 0 and done.against(failed) == str(done)
    assert list(tmp_path.iterdir()) == []


def test_a_command_that_hangs_is_ended_with_its_children(timing):
    words = ["sh", "-c", "sleep 600 & sleep 600"]  # either would keep stderr open
    found, _ = timing._run(words, timing.Command(words), 0.1)
    assert str(found) == "out of time"


def test_every_table_is_printed_even_with_no_time_left(tmp_path):
    words = [sys.executable, ROOT / "benchmarks/run.py", "--minutes", "0", "--scratch", tmp_path]
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    tables = result.stdout.split("\n## ")[1:]
    assert len(tables) == 9 and all("out of time" in table for table in tables)
    assert "nan" not in result.stdout
