"""Reports as a notebook shows them: a line of text, or tables in which users' text stays text.

The functions take a report as its `to_dict` gives it, since `report.py` imports this module.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tfrepair._base.words import byte_size, counted, printable

MAX_ROWS = 20
_NOUNS = {"error": "error", "warning": "warning", "info": "note"}


def headline(runs: int, severities: Iterable[str]) -> str:
    """Such as `3 runs, 2 errors, 1 note`."""
    counts = Counter(severities)
    found = [counted(counts[each], noun) for each, noun in _NOUNS.items() if counts[each]]
    return ", ".join([counted(runs, "run"), *(found or ["no findings"])])


def report_html(report: Mapping[str, Any], runs_table: str | None = None) -> str:
    """The headline, the runs and the findings, each with the worst first."""
    findings = sorted(report["findings"], key=lambda found: list(_NOUNS).index(found["severity"]))
    rows = [[f["severity"], f["id"], _name_of(f["path"], f["run"]), f["message"]] for f in findings]
    parts = [
        f"<p><b>{headline(len(report['runs']), (found['severity'] for found in findings))}</b></p>",
        runs_table or _runs_table(report["runs"]),
        table(["Severity", "Finding", "Run", "Message"], rows, text_columns=4),
    ]
    # These classes keep MathJax from reading a tag's dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def paragraph(text: str) -> str:
    return f"<p>{_escaped(text)}</p>" if text else ""


def _escaped(text: str) -> str:
    from html import escape  # every command imports this module, and few display a report

    return escape(printable(text))


def _name_of(path: str, run: str | None) -> str:
    return path if run is None or run == "." else run


def _runs_table(runs: Sequence[Mapping[str, Any]]) -> str:
    rows = [
        [
            _name_of(run["path"], run["name"]),
            *(run["files"], run["records"], len(run["cuts"]), run["orphaned_points"]),
            byte_size(run["lost_bytes"]) if run["lost_bytes"] else "",
        ]
        for run in sorted(runs, key=lambda run: (-run["lost_bytes"], -run["orphaned_points"]))
    ]
    return table(["Run", "Files", "Records", "Cuts", "Orphaned points", "Damage"], rows)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1) -> str:
    """The first `MAX_ROWS` rows. Columns after the `text_columns` are set right."""

    def cell(element: str, column: int, content: object) -> str:
        text = f"{content:,}" if isinstance(content, int) else _escaped(str(content))
        side = "left" if column < text_columns else "right"
        return f'<{element} style="text-align:{side}">{text}</{element}>'

    def row(element: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(cell(element, *each) for each in enumerate(cells))}</tr>"

    if not rows:
        return ""
    body = "".join(row("td", cells) for cells in rows[:MAX_ROWS])
    rest = paragraph(f"... and {len(rows) - MAX_ROWS:,} more") if len(rows) > MAX_ROWS else ""
    return f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table>{rest}"
