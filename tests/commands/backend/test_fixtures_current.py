"""`fixtures --layout current`, used as a JavaScript test would use it: through the index alone."""

import json
import re
import shutil
import subprocess
import sys
import tracemalloc
from urllib.parse import parse_qsl, urlsplit

import pytest
from support import CORPUS, JOBS, REAL_LOGS, files_under, name_of
from support import summaries as make
from support.backend import FIXTURES, parsed, strict_json
from support.cli import tfrepair
from support.logs import image, scalar, version, write_file

from tfrepair import TfrepairError, write_fixtures
from tfrepair._commands.backend.fixtures.caps import caps_for

LOGS, RECORDED = FIXTURES / "current" / "logs", FIXTURES / "current" / "expected"


def look_up(folder, route, **params):
    index = strict_json((folder / "index.json").read_text())
    assert (index["version"], index["layout"]) == (1, "current")
    (file,) = (
        entry["file"]
        for entry in index["requests"]
        if (entry["path"], entry["params"]) == (f"/data/{route}", params)
    )
    return parsed(file, (folder / file).read_bytes())


def test_the_index_alone_answers_the_opening_view_of_every_tab(tmp_path):
    write_fixtures(LOGS, tmp_path)
    # The requests after these follow a click.
    for recorded in json.loads((RECORDED / "index.json").read_text())[:48]:
        url, body = urlsplit(recorded["url"]), recorded["body"]
        route, params = url.path.partition("/data/")[2], dict(parse_qsl(url.query))
        params.pop("ts", None)
        if route.endswith("timeSeries"):
            params = {key: str(value) for key, value in json.loads(body[0][1])[0].items()}
        elif route.endswith("multirun"):
            params = {"tag": body[0][1]}
        elif body and json.loads(body).get("includeMetrics") is False:
            params = {"includeMetrics": "false"}
        if route != "environment":
            expected = parsed(recorded["file"], (RECORDED / recorded["file"]).read_bytes())
            assert look_up(tmp_path, route, **params) == expected, recorded


def test_the_same_log_gives_the_same_bytes(tmp_path):
    shutil.copytree(LOGS, tmp_path / "moved")
    for seed, logs in enumerate([LOGS, tmp_path / "moved"]):
        options = ["-o", tmp_path / str(seed), "--jobs", seed + 1]
        result = tfrepair("fixtures", logs, *options, env={"PYTHONHASHSEED": str(seed)})
        assert result.returncode == 0
    assert files_under(tmp_path / "0") == files_under(tmp_path / "1")


@pytest.mark.parametrize("job", JOBS, ids=name_of)
def test_unsampled_scalars_are_the_true_history(job, tmp_path):
    truth = json.loads((job / "truth.json").read_text())
    write_fixtures(job / "logs", tmp_path, samples="all")
    for run, tags in truth["scalars"].items():
        for tag, points in tags.items():
            rows = look_up(tmp_path, "plugin/scalars/scalars", run=run, tag=tag)
            found, steps = [row[1] for row in rows], [step for step, _ in points]
            if truth.get("extra_points_allowed"):
                assert set(steps) <= set(found)
            elif truth.get("order_free"):
                assert sorted(found) == sorted(steps)
            else:
                assert found == steps
                assert [row[2] for row in rows] == pytest.approx([value for _, value in points])


@pytest.mark.parametrize("layout", ["current", "legacy"])
@pytest.mark.parametrize("logs", REAL_LOGS, ids=name_of)
def test_published_logs_give_strict_json(logs, layout, tmp_path):
    report = write_fixtures(logs, tmp_path, layout=layout, samples=3)
    assert all(strict_json(path.read_text()) is not None for path in tmp_path.rglob("*.json"))
    assert {run.name for run in report.runs} <= {*json.loads((tmp_path / "runs.json").read_text())}


@pytest.mark.parametrize(
    ("samples", "scalars", "images"),
    [(None, 1000, 10), ("all", 1500, 30), (5, 5, 5), ("images=2, ALL", 1500, 2), ("0", 1500, 30)],
)
def test_samples_sets_the_caps_and_the_last_point_stays(samples, scalars, images, tmp_path):
    records = [scalar("s", step) for step in range(1500)] + [image("i", s, b"x") for s in range(30)]
    write_file(tmp_path / "logs", version(), *records)
    write_fixtures(tmp_path / "logs", tmp_path / "out", samples=samples)
    rows = look_up(tmp_path / "out", "plugin/scalars/scalars", run=".", tag="s")
    assert (len(rows), rows[-1][1]) == (scalars, 1499)
    rows = look_up(tmp_path / "out", "plugin/images/images", run=".", tag="i", sample="0")
    assert (len(rows), rows[-1]["step"]) == (images, 29)


@pytest.mark.parametrize("samples", ["", "many", -1, "scalar=5", "images=", {"images": 1.5}])
def test_bad_samples_are_refused(samples):
    with pytest.raises(TfrepairError, match="samples"):
        caps_for("current", samples)


def test_any_run_and_tag_gets_a_plain_file_name_of_its_own(tmp_path):
    tags = ["../../x", "CON", "Loss", "loss", "a b", "a_b", "损失", "x" * 1000, "my.tfevents", "\0"]
    records = [scalar(tag, 0, value) for value, tag in enumerate(tags)]
    write_file(tmp_path / "logs" / "tfevents é", version(), *records)
    out = tmp_path / "logs" / "out"
    write_fixtures(tmp_path / "logs", out)
    for value, tag in enumerate(tags):
        assert look_up(out, "plugin/scalars/scalars", run="tfevents é", tag=tag)[0][2] == value
    names = list(files_under(out))
    assert all(re.fullmatch(r"[\w/-]{1,120}\.json", n) and "tfevents" not in n for n in names)
    assert len({name.lower() for name in names}) == len(names)


def test_overwriting_leaves_no_stale_reply(tmp_path):
    job = CORPUS / "jobs" / "torch_resume" / "logs"
    write_fixtures(LOGS, tmp_path / "a", layout="legacy")
    write_fixtures(job, tmp_path / "a", overwrite=True)
    write_fixtures(job, tmp_path / "b")
    assert files_under(tmp_path / "a") == files_under(tmp_path / "b")


def test_a_step_that_was_logged_twice_keeps_both_images(tmp_path):
    write_file(tmp_path / "logs", version(), *(make.images("i", 1, make.png(n)) for n in (0, 1)))
    out = tmp_path / "out"
    write_fixtures(tmp_path / "logs", out)
    rows = look_up(out, "plugin/images/images", run=".", tag="i", sample="0")
    queries = [dict(parse_qsl(row["query"])) for row in rows]
    found = [look_up(out, "plugin/images/individualImage", **query) for query in queries]
    assert found == [make.png(0), make.png(1)]


def test_memory_follows_the_sample_and_not_the_log(tmp_path):
    record = image("i", 0, bytes(100_000))
    write_file(tmp_path / "logs", version(), record * 1200)
    tracemalloc.start()
    try:
        write_fixtures(tmp_path / "logs", tmp_path / "out", jobs=1)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


def test_it_needs_neither_tensorboard_nor_the_serve_extra(tmp_path):
    code = (
        "import sys; sys.modules.update(tensorboard=None, tensorflow=None, werkzeug=None);"
        "from tfrepair._cli.main import main; main()"
    )

    def run(*arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert run("fixtures", LOGS, "-o", tmp_path).returncode == 0
    served = run("serve", tmp_path)
    assert (served.returncode, 'pip install ".[serve]"' in served.stderr) == (2, True)


def test_replies_about_a_scalar_tag_agree_with_its_series(tmp_path):
    tag, values = 'a,"[%b]é', [0.5, float("nan"), float("-inf"), 1e30]
    for run in ("x,%s", 'y"]é'):
        records = (scalar(tag, step, value) for step, value in enumerate(values))
        write_file(tmp_path / "logs" / run, version(), *records)
    write_fixtures(tmp_path / "logs", out := tmp_path / "out")
    series = {
        run: look_up(out, "plugin/scalars/scalars", run=run, tag=tag)
        for run in look_up(out, "runs")
    }
    assert [row[2] for row in series["x,%s"][:3]] == [0.5, "NaN", "-Infinity"]
    assert look_up(out, "plugin/scalars/scalars_multirun", tag=tag) == series
    fields = "wallTime", "step", "value"
    cards = {r: [dict(zip(fields, row, strict=True)) for row in rows] for r, rows in series.items()}
    assert look_up(out, "plugin/timeseries/timeSeries", plugin="scalars", tag=tag) == [
        {"plugin": "scalars", "tag": tag, "runToSeries": cards}
    ]
