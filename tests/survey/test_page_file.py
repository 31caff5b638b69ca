"""The care taken in writing the page."""

import json
import os
import sys

import pytest
from support import CORPUS, files_under
from support.cli import tfrepair as run
from support.logs import scalar, version, write_file

import tfrepair
from tfrepair import TfrepairError
from tfrepair._survey import page as page_module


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
        tfrepair.inspect("logs", html=file)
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
        tfrepair.inspect(CORPUS / "jobs/torch_resume/logs", html=file)
    assert os.listdir(tmp_path) == ["report.html"]
    assert file.read_text() == "old"
