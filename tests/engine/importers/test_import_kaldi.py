"""Kaldi's nnet3 and chain logs, and its accuracy report."""

import os
from datetime import timedelta

import pytest
from support import ids
from support.cli import tfrepair as run
from support.imports import points
from support.kaldi import BEGAN, job_log, progress_lines, summary, write_experiment

import tfrepair
from tfrepair import import_logs
from tfrepair._engine.importers.kaldi_lines import started_at


@pytest.fixture
def exp(tmp_path):
    return write_experiment(tmp_path / "exp", range(3))


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_every_kind_of_line_becomes_a_tag(exp):
    for name in ("final", "combined"):
        (exp / f"log/compute_prob_valid.{name}.log").write_text("PrintTotalStats Overall x for ?\n")
    found = points(exp)["."]
    assert {tag: dict(series).get(1) for tag, series in found.items()} == {
        "accuracy/output/train": 0.31,
        "accuracy/output/valid": 0.26,
        "log-probability/output/train": -1,
        "log-probability/output/valid": -1.05,
        "log-probability/output-xent/train": -3,
        "log-probability/output-xent/valid": -3.15,
        "duration/seconds": 83,
        "component_type/tdnn1.relu": "RectifiedLinear",
        "component_type/lstm1.c": "ClipGradient",
        "value_avg/tdnn1.relu/mean": 0.51,
        "value_avg/tdnn1.relu/stddev": 0.25,
        "deriv_avg/tdnn1.relu/mean": 0.4,
        "deriv_avg/tdnn1.relu/stddev": 1e-5,
        "oderiv_rms/tdnn1.relu/mean": 0.002,
        "oderiv_rms/tdnn1.relu/stddev": 0.001,
        "clipped_proportion/lstm1.c": 0.001,
        "parameter_difference/tdnn1.affine": 0.5,
        "parameter_difference/output.affine": 1,
        "relative_parameter_difference/tdnn1.affine": 1.3e-7,
        "relative_parameter_difference/output.affine": 2.6e-7,
        **{
            f"{statistic}/tdnn1.relu/{percentile}": value
            for statistic in ("value_avg", "deriv_avg", "oderiv_rms")
            for percentile, value in {"p5": 0, "p50": 1, "p95": 2}.items()
        },
    }
    assert ids(tfrepair.check(exp)) == []
    assert points(exp / "log") == points(exp)


def test_lstm_gates_and_short_vectors(exp):
    gates = ", ".join(
        f"{gate}={{ self-repair-scale=1e-05, value-avg={summary(k, 0.1)}, deriv-avg=[ 1.0 3.0 ] }}"
        for k, gate in enumerate(["i_t_sigmoid", "c_t_tanh"])
    )
    line = f"component name=l type=LstmNonlinearityComponent, cell-dim=2, {gates}"
    (exp / "log/progress.2.log").write_text(job_log([line], None))
    found = points(exp)["."]
    assert found["value_avg/l/c_t_tanh/mean"] == [(2, 1)]
    assert found["deriv_avg/l/i_t_sigmoid/mean"] == [(2, 2)]
    assert found["deriv_avg/l/i_t_sigmoid/stddev"] == [(2, 1)]


def test_the_diagnostics_of_chain2(tmp_path):
    (logs := tmp_path / "log").mkdir()
    line = (
        "LOG (nnet3-chain-train2[5.5]:PrintTotalStats():nnet-training.cc:348) Overall average "
        "objective function for 'output-default' is {} + -0.01 = -9 over 20000 frames."
    )
    for split, value in {"train": -0.25, "heldout": -0.5}.items():
        (logs / f"diagnostic_{split}.7.log").write_text(job_log([line.format(value)], None))
    assert points(tmp_path)["."] == {
        "log-probability/output-default/train": [(7, -0.25)],
        "log-probability/output-default/valid": [(7, -0.5)],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_logs_saved_on_windows(exp, encoding):
    clean = points(exp)
    for path in (exp / "log").iterdir():
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert points(exp) == clean


@pytest.mark.parametrize(
    ("file", "old", "new", "id", "line"),
    [
        ("progress.1", "proportion=0.001", "proportion=1.5", "malformed-line", 6),
        ("progress.1", "affine:0.5", "affine:half", "malformed-line", 7),
        ("progress.1", "stddev=0.25]", "stddev=?]", "malformed-line", 5),
        ("progress.1", "2.6e-07", "-nan", "non-finite-value", 8),
        ("train.1.2", "time=83", "time=", "malformed-line", 4),
        ("compute_prob_valid.1", "is 0.26 per frame", "is", "malformed-line", 4),
    ],
)
def test_a_bad_line_is_named_and_the_rest_imports(exp, file, old, new, id, line):
    change(exp / f"log/{file}.log", old, new)
    (found,) = tfrepair.check(exp).findings
    assert (found.id, found.file, found.line) == (id, f"log/{file}.log", line)
    assert len(points(exp)["."]["relative_parameter_difference/tdnn1.affine"]) == 2


def test_many_missing_iterations(tmp_path):
    exp = write_experiment(tmp_path, [*range(5), *range(25, 30)], jobs=1)
    assert ids(tfrepair.check(exp)) == []
    (found,) = tfrepair.check(write_experiment(exp, [32], jobs=1)).findings
    assert (found.id, found.count) == ("missing-iterations", 22)


def test_components_that_are_absent_for_long(tmp_path):
    exp = write_experiment(tmp_path, range(50), jobs=1)
    for n in range(1, 45):
        (exp / f"log/progress.{n}.log").write_text(job_log(progress_lines(n, ["tdnn1.affine"]), ""))
    assert ids(tfrepair.check(exp)) == ["missing-iterations"]


@pytest.mark.parametrize("evidence", ["dates", "file times"])
def test_files_left_by_a_restart_are_reported_and_kept(tmp_path, evidence):
    exp = write_experiment(tmp_path, range(10), began=BEGAN if evidence == "dates" else None)
    if evidence == "dates":
        write_experiment(exp, range(3, 6), began=BEGAN + timedelta(days=1))
    else:
        for path in (exp / "log").iterdir():
            n = int(path.name.split(".")[1])
            os.utime(path, (0, 1e9 + 100 * n + 86400 * (3 <= n < 6)))
    (found,) = tfrepair.check(exp).findings
    assert (found.id, found.count) == ("stale-iterations", 4)
    assert "6 to 9" in found.message
    assert len(points(exp)["."]["duration/seconds"]) == 10


def test_a_copy_and_the_end_of_summer_time_are_no_restart(tmp_path):
    exp = write_experiment(tmp_path, range(4))
    write_experiment(exp, range(4, 8), began=BEGAN - timedelta(hours=1))
    for path in (exp / "log").iterdir():
        n = int(path.name.split(".")[1])
        change(path, "UTC", "CEST" if n < 4 else "CET")
        os.utime(path, (0, 1e9 - 100 * n))
    assert ids(tfrepair.check(exp)) == []


def test_dates_in_each_english_order():
    dates = ["Mon Mar  4 15:04:05 EST 2024", "Mon 04 Mar 2024 03:04:05 PM EST"]
    assert {started_at(f"# Started at {date}\n") for date in dates} == {("EST", 1709564645)}
    assert started_at("# Started at 2024年 03月 04日 15:04:05 CST\n") is None


def test_progress_runs_to_the_end(exp, tmp_path):
    calls = []
    import_logs(exp, tmp_path / "out", progress=lambda *call: calls.append(call))
    total = sum(path.stat().st_size for path in (exp / "log").iterdir())
    assert (len(calls), calls[-1]) == (14, (total, total))


def test_the_accuracy_report(exp, tmp_path):
    (exp / "log/compute_prob_valid.1.log").unlink()
    out = tmp_path / "out"
    result = run("export", exp, "-o", out, "--to", "kaldi-report", "--key", "log-probability")
    assert result.returncode == 0
    assert (out / "accuracy.report").read_text() == (
        "%Iter\tduration\ttrain_loss\tvalid_loss\tdifference\n"
        "0\t82.0\t-2\t-2.05\t-0.05\n"
        "2\t84.0\t-0.666667\t-0.716667\t-0.05\n"
        "Total training time is 0:04:09\n"
    )


def test_a_key_that_is_absent_lists_those_that_are_there(exp, tmp_path):
    out = tmp_path / "out"
    result = run("export", exp, "-o", out, "--to", "kaldi-report", "--output-name", "output-xent")
    assert (result.returncode, out.exists()) == (2, False)
    assert "--key log-probability --output-name output-xent" in result.stderr
