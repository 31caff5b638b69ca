"""Reads an imported log as plain Python values, which compare and print well."""

from support import CORPUS
from tfrepair import read

SAMPLES = CORPUS / "imports"


def saved(folder, content, name="log.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def points(path, **options):
    """`{run: {tag: [(step, value)]}}`"""
    return {
        run: {
            tag: list(zip(series.steps.tolist(), series.values.tolist(), strict=True))
            for tag, series in sorted(tags.items())
        }
        for run, tags in read(path, **options).items()
    }


def places(report):
    return [(finding.id, finding.line) for finding in report.findings]
