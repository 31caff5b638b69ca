"""Reports and surveys as a notebook shows them."""

from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from support.logs import write_attempt

import tfrepair


def tables_in(result):
    shown = ElementTree.fromstring(result._repr_html_())
    return [[[cell.text for cell in row] for row in t.iter("tr")] for t in shown.iter("table")]


@pytest.fixture
def sweep(tmp_path):
    for number in range(25):
        write_attempt(tmp_path / f"run{number}", range(40), 0, pid=number)
    write_attempt(tmp_path / "run9", range(35, 60), 100)
    return tmp_path


def test_a_report_shows_its_worst_runs_and_its_findings(sweep):
    report = tfrepair.check(sweep)
    runs, findings = tables_in(report)
    assert len(runs) == 21 and runs[1] == ["run9", "2", "67", "1", "5", None]
    assert findings[1][:3] == ["error", "orphaned-steps", "run9"]
    assert "and 5 more" in report._repr_html_()
    lines = []
    report._repr_pretty_(SimpleNamespace(text=lines.append), False)
    assert lines == ["<Report: 25 runs, 1 error>"]


def test_a_survey_shows_what_restarts_cost(sweep):
    survey = tfrepair.inspect(sweep)
    (headings, total, costliest, *_), _ = tables_in(survey)
    assert headings[2:5] == ["Launches", "Steps lost", "Time lost"]
    assert (total[0], *total[2:5]) == ("All jobs", "26", "5", "5 s")
    assert (costliest[0], *costliest[2:5]) == ("run9", "2", "5", "5 s")
    assert "can be off by 1 step" in survey._repr_html_()
    assert repr(survey).endswith("5 steps thrown away>")


@pytest.mark.parametrize("command", [tfrepair.check, tfrepair.inspect])
def test_markup_in_names_stays_text(command, tmp_path):
    for steps, at in ((range(40), 0), (range(35, 60), 100)):
        write_attempt(tmp_path / "<b>&\x1b", steps, at, tags=["<img src=x>"])
    runs, findings = tables_in(command(tmp_path))
    assert runs[1][0] == "<b>&\\x1b"
    assert "<img src=x>" in findings[1][3]
