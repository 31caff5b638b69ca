"""`serve` against TensorBoard's recorded replies, and with bad requests and bad fixtures."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from html.parser import HTMLParser
from importlib.metadata import entry_points
from urllib.parse import urlencode

import pytest
from support import files_under
from support import summaries as make
from support.backend import FIXTURES, ask, fetch, parsed, serve_command
from support.cli import tfrepair
from support.logs import image, scalar, version, write_file

from tfrepair import TfrepairError, write_fixtures
from tfrepair._commands.backend.serve import front_end
from tfrepair._pytest_plugin import tfrepair_serve as tfrepair_serve

LOGS, RECORDED = FIXTURES / "current" / "logs", FIXTURES / "current" / "expected"
LEGACY = FIXTURES / "legacy" / "expected"


@pytest.mark.parametrize("source", ["logs", "live logs", "fixtures"])
def test_it_answers_as_tensorboard_did(source, tfrepair_serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if source == "fixtures":
        write_fixtures(LOGS, "logs")
    else:
        shutil.copytree(LOGS, "logs")
    url = tfrepair_serve("logs", reload=1 if source == "live logs" else 0)
    for recorded in json.loads((RECORDED / "index.json").read_text()):
        name, body, sent = recorded["file"], recorded["body"], recorded["request_content_type"]
        answer = fetch(url, recorded["url"], body, sent and {"Content-Type": sent})
        assert answer.status == recorded["status"], recorded
        assert answer.headers["Content-Type"] == recorded["content_type"], recorded
        found, expected = parsed(name, answer.body), parsed(name, (RECORDED / name).read_bytes())
        if "environment" in name:
            found["debug"] = expected["debug"] = None
        assert found == expected, recorded


def test_the_real_serializers_files_are_served_as_todays_api(tfrepair_serve):
    url, logs = tfrepair_serve(LEGACY), tfrepair_serve(FIXTURES / "legacy" / "logs")
    assert ask(url, "runs") == ["train", "exp 1/eval"]
    series = {"scalars": "odd/values", "images": "input/image"}
    series |= dict.fromkeys(["histograms", "distributions"], "layer 1/weights")
    for kind, tag in series.items():
        old, new = (ask(u, f"plugin/{kind}/{kind}", run="train", tag=tag) for u in (url, logs))
        assert old == new, kind
    for route in ("graph?run=train", "run_metadata?run=train&tag=step+1"):
        old, new = (fetch(u, f"/data/plugin/graphs/{route}").body for u in (url, logs))
        assert parsed(f"{route}.pbtxt", old) == parsed(f"{route}.pbtxt", new)
    clip = ask(url, "plugin/audio/audio", run="train", tag="tone/audio")[3]
    sound = fetch(url, f"/data/plugin/audio/individualAudio?{clip['query']}").body
    assert sound == (LEGACY / "individualAudio_index_3_tag_tone_2Faudio_run_train.wav").read_bytes()


def test_legacy_fixtures_also_answer_on_their_own_routes_and_names(tfrepair_serve):
    url = tfrepair_serve(LEGACY)
    for name, data in files_under(LEGACY).items():
        assert fetch(url, f"/data/{name}").body == data
    assert ask(url, "scalars", run="exp 1/eval", tag="back~step")[0][1:] == [3, 1]
    assert ask(url, "scalars").keys() == {"train", "exp 1/eval"}
    query = ask(url, "images", run="train", tag="input/image")[1]["query"]
    assert fetch(url, f"/data/individualImage?{query}").body.startswith(b"\x89PNG")


def test_renamed_legacy_files_are_found(tfrepair_serve, tmp_path):
    tags = ["a b", "a_b", "损" * 100]
    records = [r for n, t in enumerate(tags) for r in (scalar(t, n), image(t, n, make.png(n)))]
    write_file(tmp_path / "logs", version(), *records)
    write_fixtures(tmp_path / "logs", tmp_path / "out", layout="legacy")
    url = tfrepair_serve(tmp_path / "out")
    for number, tag in enumerate(tags):
        assert ask(url, "plugin/scalars/scalars", run=".", tag=tag)[0][1] == number
        (row,) = ask(url, "plugin/images/images", run=".", tag=tag)
        picture = fetch(url, f"/data/plugin/images/individualImage?{row['query']}")
        assert picture.body == make.png(number)


HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "[a](javascript:alert(1))",
    '<a href="java&#115;cript:alert(1)" onclick="x">a</a>',
    '<a title="&quot; onclick=&quot;x">a</a>',
    "<svg/onload=alert(1)><!--><iframe src=x>-->",
    "<p\nstyle='color:red'>a",
    "> " * 3000 + "deep",
    "<![bad[ x ]]>",
    "<a " * 20_000,
    "![a](" * 20_000,
]


@pytest.mark.parametrize("markdown", ["true", "false"])
def test_text_is_sanitised(markdown, tfrepair_serve, tmp_path):
    class Checker(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag in {"p", "a", "img", "pre", "table", "tbody", "tr", "td", "blockquote"}
            for name, value in attributes:
                assert name in {"src", "href", "title"} and "script" not in value

    texts = [*HOSTILE, [HOSTILE], *(text + "\n\n" + "long " * 2001 for text in HOSTILE[:-2])]
    records = [make.text("t", step, text) for step, text in enumerate(texts)]
    described = make.tensor("scalars", "s", 0, 1.0, description=HOSTILE[1])
    write_file(tmp_path, version(), *records, described)
    url = tfrepair_serve(tmp_path)
    pages = [r["text"] for r in ask(url, "plugin/text/text", run=".", tag="t", markdown=markdown)]
    pages.append(ask(url, "plugin/scalars/tags")["."]["s"]["description"])
    assert len(pages) == len(texts) + 1
    assert "&lt;script&gt;alert(1)" in pages[0]
    for page in pages:
        Checker().feed(page)


def test_a_logged_svg_cannot_run_a_script(tfrepair_serve, tmp_path):
    write_file(tmp_path, version(), image("i", 0, b"<svg><script>alert(1)</script></svg>"))
    url = tfrepair_serve(tmp_path)
    (row,) = ask(url, "plugin/images/images", run=".", tag="i")
    answer = fetch(url, f"/data/plugin/images/individualImage?{row['query']}")
    assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.mark.parametrize("layout", ["current", "legacy"])
def test_no_request_reads_outside_the_fixtures(layout, tfrepair_serve, tmp_path):
    (tmp_path / "private.json").write_text('"private"')
    write_fixtures(LOGS, tmp_path / "out", layout=layout)
    url = tfrepair_serve(tmp_path / "out")
    paths = ["/../private.json", "/data/../private.json", "/data/%2e%2e%2fprivate.json"]
    paths += [f"/data/{tmp_path}/private.json", "/data/scalars?run=..&tag=../private.json"]
    paths += ["/data/plugin/timeseries/imageData?imageId=../private.json", "/%00"]
    assert {fetch(url, path).status for path in paths} == {404}

    (graph, *_) = sorted((tmp_path / "out").rglob("*exp_1*.pbtxt"))
    graph.unlink()
    graph.symlink_to(tmp_path / "private.json")
    with pytest.warns(UserWarning, match="outside the fixtures"):
        answer = fetch(url, "/data/plugin/graphs/graph?run=exp+1/tf1")
    assert (answer.status, b'"private"' in answer.body) == (500, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"file": "runs.json"', '"file": "../runs.json"', "lies outside the fixtures"),
        ('"file": "runs.json"', '"file": "/runs.json"', "lies outside the fixtures"),
        ('"version": 1', '"version": 2', "a newer tfrepair wrote it"),
        ('"params"', '"other"', "the index is damaged"),
        ("application/json", "a\\r\\nb: c", "no content type"),
        ("]}", "", "index.json: it is not JSON"),
    ],
)
def test_a_bad_index_is_refused(old, new, message, tfrepair_serve, tmp_path):
    write_fixtures(LOGS, tmp_path)
    index = tmp_path / "index.json"
    index.write_text(index.read_text().replace(old, new))
    with pytest.raises(TfrepairError, match=message):
        tfrepair_serve(tmp_path)


def test_a_bad_legacy_file_is_named(tfrepair_serve, tmp_path):
    shutil.copytree(LEGACY, tmp_path / "f", copy_function=shutil.copyfile)
    (tmp_path / "f" / "scalars_run_train_tag_loss.json").write_text("[[1]]")
    with pytest.raises(TfrepairError, match=r"tag_loss\.json: it is not shaped"):
        tfrepair_serve(tmp_path / "f")


@pytest.mark.parametrize("content", ["not JSON", '{"a": {"lr": 1}}', "[]"])
def test_logs_beside_other_files_of_the_fixtures_names_are_logs(content, tfrepair_serve, tmp_path):
    write_file(tmp_path / "a", version(), scalar("loss", 0))
    for name in ("index.json", "runs.json"):
        (tmp_path / name).write_text(content)
    assert ask(tfrepair_serve(tmp_path), "runs") == ["a"]


def test_an_edited_fixture_is_served_on_every_route(tfrepair_serve, tmp_path):
    write_fixtures(LOGS, tmp_path)
    (file,) = tmp_path.glob("scalars/scalars/tf2_loss-*.json")
    file.write_bytes(b"\xef\xbb\xbf[[1, 2, 3]]\r\n")
    url = tfrepair_serve(tmp_path)
    form = [("tag", "loss"), ("runs", "tf2")]
    assert ask(url, "plugin/scalars/scalars_multirun", form) == {"tf2": [[1, 2, 3]]}
    form = [("requests", '[{"plugin": "scalars", "tag": "loss"}]')]
    (reply,) = ask(url, "plugin/timeseries/timeSeries", form)
    assert reply["runToSeries"]["tf2"] == [{"wallTime": 1, "step": 2, "value": 3}]


def test_bad_requests_get_400(tfrepair_serve):
    url = tfrepair_serve(LOGS)
    columns = [{}, 1, {"hparam": 1}, {"hparam": "lr", "order": "UP"}]
    columns += [{"hparam": "lr", "filterRegexp": "("}, {"hparam": "lr", "filterInterval": []}]
    bodies = ["", "[]", "[" * 100_000, '{"sliceSize": "x"}', '{"allowedStatuses": ["x"]}']
    bodies += [json.dumps({"colParams": [column]}) for column in columns]
    asked = [("hparams/session_groups", body) for body in bodies]
    asked += [("timeseries/timeSeries", [("requests", text)]) for text in ("", "{}", "[1]")]
    asked += [("scalars/scalars?tag=loss", None), ("images/individualImage", None)]
    asked += [("scalars/scalars_multirun", [("runs", "tf2")]), ("pr_curves/pr_curves", None)]
    for route, body in asked:
        assert fetch(url, f"/data/plugin/{route}", body).status == 400, (route, body)


def test_without_tensorboard_the_api_is_still_served(tfrepair_serve, monkeypatch):
    monkeypatch.setattr(front_end, "find_spec", lambda _: None)
    url = tfrepair_serve(LOGS)
    assert b"pip install tensorboard" in fetch(url, "/").body
    assert ask(url, "runs") == [".", "exp 1/tf1", "tf2"]


def test_the_command_listens_on_loopback_and_stops_on_a_signal():
    with serve_command(LOGS, "--run", "tf2") as (url, process):
        assert url.startswith("http://127.0.0.1:")
        assert ask(url, "runs") == ["tf2"]
        assert b"TensorBoard" in fetch(url, "/").body
        process.send_signal(signal.SIGTERM)
        assert (process.wait(60), process.stderr.read()) == (130, "tfrepair: interrupted\n")


def test_the_command_says_why_it_cannot_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = tfrepair("serve", LOGS, "--port", taken.getsockname()[1])
    missing = tfrepair("serve", tmp_path / "typo", "--port", 0)
    unmatched = tfrepair("serve", LOGS, "--port", 0, "--run", "other")
    for result, cause in [
        (busy, "--port"),
        (missing, "No such file"),
        (unmatched, "no run matches"),
    ]:
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_the_plugin_is_light_and_its_server_ends_with_the_test(tmp_path):
    (tmp_path / "test_user.py").write_text(f"""
import socket, sys, pytest
urls = []

def test_start(tfrepair_serve):
    assert not {{"numpy", "werkzeug"}} & set(sys.modules)
    urls.append(tfrepair_serve({str(LOGS)!r}))
    assert "tensorboard" not in sys.modules

def test_ended():
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(urls[0].rpartition(":")[2])))
""")
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error", "-p", "no:hypothesispytest"]
    if not entry_points(group="pytest11", name="tfrepair"):
        command += ["-p", "tfrepair._pytest_plugin"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "2 passed" in result.stdout, result.stdout


def test_mixed_hparams_can_be_filtered_and_sorted_and_stay_text(tfrepair_serve, tmp_path):
    for name, value in {"a": "=cmd()", "b": 2.0, "c": 0.5, "d": float("nan")}.items():
        write_file(tmp_path / name, version(), make.session({"x": value}))
    url = tfrepair_serve(tmp_path)
    domain = ask(url, "plugin/hparams/experiment", {})["hparamInfos"][0]["domainDiscrete"]
    column = {"hparam": "x", "filterDiscrete": domain[1:], "order": "ORDER_ASC"}
    query = {"allowedStatuses": [0], "sliceSize": 9, "colParams": [column]}
    groups = ask(url, "plugin/hparams/session_groups", query)["sessionGroups"]
    assert [group["name"] for group in groups] == ["b", "a", "d"]
    params = {"request": json.dumps(query), "columnsVisibility": "[true]", "format": "csv"}
    table = fetch(url, f"/data/plugin/hparams/download_data?{urlencode(params)}").body
    assert table.split()[:3] == [b"x", b"2.0", b"'=cmd()"]


def test_a_csv_log_is_served_too(tfrepair_serve, tmp_path):
    (tmp_path / "training.csv").write_text("epoch,loss\n0,0.5\n1,0.25\n")
    url = tfrepair_serve(tmp_path / "training.csv", reload=1)
    (run,) = ask(url, "runs")
    rows = ask(url, "plugin/scalars/scalars", run=run, tag="loss")
    assert [row[1:] for row in rows] == [[0, 0.5], [1, 0.25]]
