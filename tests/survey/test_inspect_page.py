"""The page of `inspect --html`, in Chromium, and the care taken in writing it."""

import json
import math
import os
import sys

import pytest
from support import CORPUS, files_under
from support.browser import chromium_page
from support.cli import tfrepair as run
from support.logs import scalar, version, write_attempt, write_file

from tfrepair import TfrepairError
from tfrepair._base.options import options
from tfrepair._survey import page as page_module
from tfrepair._survey.page import write_page

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium_page() as page:
        yield page


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the page of some logs. It must fetch nothing, and raise and log nothing."""
    trouble = []

    def note(event):
        trouble.append(event)

    def open_page(logs):
        file = tmp_path / "report.html"
        write_page(str(logs), str(file), options=options())
        browser.goto(file.as_uri())
        return browser

    events = "console", "pageerror", "dialog", "request"
    for name in events:
        browser.on(name, note)
    yield open_page
    for name in events:
        browser.remove_listener(name, note)
    urls = {getattr(event, "url", event) for event in trouble}
    assert urls == {(tmp_path / "report.html").as_uri()}


def chart(page, tag):
    """The points of each trace, by its name and axis, and the steps of each mark."""
    page.fill("#tag-filter", tag)
    node = page.locator(".curve .js-plotly-plot").first
    node.locator(".scatterlayer .trace").first.wait_for(state="attached")
    traces, shapes = node.evaluate("node => [node.data, node.layout.shapes ?? []]")
    lines = {
        (t["name"], t["xaxis"]): [
            [x, y] for x, y in zip(t["x"], t["y"], strict=True) if x is not None
        ]
        for t in traces
    }
    return lines, [(shape["name"], shape["x0"], shape["x1"]) for shape in shapes]


def test_a_damaged_and_resumed_job_before_and_after(visit):
    job = CORPUS / "jobs/corrupt_middle"
    page = visit(job / "logs")
    lines, marks = chart(page, "train/loss")
    truth = json.loads((job / "truth.json").read_text())["scalars"]["."]["train/loss"]
    assert lines["kept", "x2"] == lines["kept", "x"] == truth
    assert [step for step, _ in lines["dropped", "x"]] == list(range(121, 168))
    assert marks == [("damage", 16, 26), ("damage", 50, 51), ("cut", 121, 121)]
    evidence = page.inner_text(".evidence")
    assert "47 points, dropped" in evidence and "went back to step 121" in evidence
    assert "538 bytes" in evidence


def test_runs_can_be_chosen_and_a_rerun_is_set_apart(visit):
    page = visit(CORPUS / "jobs")
    page.fill("#run-filter", "RERUN_SH")
    page.click("#run-table a")
    lines, _ = chart(page, "train/loss")
    assert (len(lines["aside", "x"]), len(lines["kept", "x2"])) == (297, 67)
    assert "set aside in attempt-1" in page.inner_text(".evidence")
    page.check("#log-scale")
    page.wait_for_function("() => document.querySelector('.chart').layout?.yaxis.type === 'log'")


def test_spikes_and_nan_survive_in_a_long_curve(visit, tmp_path):
    odd = {12_345: 1000, 23_456: -1000, 7: math.nan}
    points = (scalar("loss", step, odd.get(step, step % 7)) for step in range(30_000))
    lines, _ = chart(visit(write_file(tmp_path / "logs", version(), *points).parent), "loss")
    assert len(lines["kept", "x"]) < 2100
    assert [12_345, 1000] in lines["kept", "x"] and [23_456, -1000] in lines["kept", "x"]
    assert [step for step, _ in lines["not finite", "x"]] == [7]


def test_of_a_thousand_tags_only_those_in_view_are_drawn(visit, tmp_path):
    write_attempt(tmp_path / "logs", range(3), 0, tags=[f"t{n:03}" for n in range(1000)])
    page = visit(tmp_path / "logs")
    assert page.locator(".curve").count() == 24
    page.click("#curves .more")
    assert page.locator(".curve").count() == 48
    assert page.locator(".js-plotly-plot").count() < 48
    assert chart(page, "t999")[0]["kept", "x"] == [[0, 1], [1, 2], [2, 3]]
    page.check("#changed-only")
    assert "A repair changes no tag that matches" in page.inner_text("#no-curves")


def test_markup_in_names_stays_text(visit, tmp_path):
    tag = "</script><img src=x onerror=alert(1)><!--$script\n\x1b\u202e"
    logs = tmp_path / "<i>&amp;"
    write_attempt(logs / "<u>run", range(30), 0, tags=[tag])
    write_attempt(logs / "<u>run", range(20, 50), 100, tags=[tag])
    write_attempt(logs / "__proto__", range(3), 0, tags=["__proto__"])
    page = visit(logs)
    page.click("text=<u>run")
    chart(page, "")
    shown = "</script><img src=x onerror=alert(1)><!--$script\\n\\x1b\\u202e"
    for part in (".curve h4", ".evidence", "#findings", "#tags"):
        assert shown in page.inner_text(part)
    assert page.inner_text("h1") == str(logs)
    assert page.inner_text("#heading") == "<u>run"
    assert page.locator("img, u, h1 i").count() == 0


def test_a_run_with_no_data_still_has_a_page(visit, tmp_path):
    page = visit(write_file(tmp_path / "logs").parent)
    assert "empty-file" in page.inner_text("#findings")


def test_the_command_replaces_its_page_with_the_same_bytes(tmp_path):
    file = tmp_path / "new folder" / "report.html"
    command = "inspect", CORPUS / "jobs/torch_resume/logs", "--html", file, "--format", "json"
    assert json.loads(run(*command).stdout)["runs"][0]["orphaned_points"] == 49
    first = file.read_bytes()
    file.write_text("stale")
    assert run(*command).returncode == 0
    assert file.read_bytes() == first
    assert os.listdir(file.parent) == ["report.html"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("logs/events.out.tfevents.1700000000.host", "part of the input"),
        ("link.html", "part of the input"),
        ("target.html", "part of the input"),
        ("logs/tfevents.html", "TensorBoard loads"),
        ("logs", "not a file"),
        ("", "not a file"),
        ("notes.txt", "not replaced"),
        ("notes.txt/report.html", "notes.txt/report.html: Not a directory"),
        ("memory://report.html", "local file"),
    ],
)
def test_unfit_files_are_refused(file, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.symlink(write_file("logs", version(), scalar("loss", 1)), "link.html")
    os.symlink(write_file(tmp_path, version(), name="target.html"), "logs/linked.tfevents")
    (tmp_path / "notes.txt").write_text("mine")
    before = files_under(tmp_path)
    with pytest.raises(TfrepairError, match=message):
        write_page("logs", file, options=options())
    assert files_under(tmp_path) == before


def full_disk(descriptor):
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda patch: patch.setattr(os, "fsync", full_disk), "report.html: No space"),
        (lambda patch: patch.setitem(sys.modules, "plotly", None), r'pip install "\.\[html\]"'),
        (lambda patch: patch.setattr(page_module, "MAX_CURVES", 1), "over a page's limit"),
    ],
)
def test_a_failure_leaves_the_old_page(fault, message, tmp_path, monkeypatch):
    file = tmp_path / "report.html"
    file.write_text("old")
    fault(monkeypatch)
    with pytest.raises(TfrepairError, match=message):
        write_page(str(CORPUS / "jobs/torch_resume/logs"), str(file), options=options())
    assert os.listdir(tmp_path) == ["report.html"]
    assert file.read_text() == "old"
