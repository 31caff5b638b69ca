"""Where a report's runs and files are, as paths that work from where the command was run."""

import posixpath

from tfrepair._base.report import Finding, Report
from tfrepair._format.file_names import is_event_file


def run_location(path: str, run: str | None) -> str:
    return path if run in (".", None) else posixpath.join(path, run or "")


def file_location(found: Finding) -> str | None:
    if found.file is None:
        return None
    is_given_itself = posixpath.basename(found.path) == found.file
    return found.path if is_given_itself else posixpath.join(found.path, found.file)


def findings_by_run(report: Report) -> dict[str, list[Finding]]:
    """Each run's location, with its findings."""
    by_run: dict[str, list[Finding]] = {run_location(r.path, r.name): [] for r in report.runs}
    # Files that were given together share a run, under the first one's path.
    loose = {_folder(path): path for path in by_run if is_event_file(posixpath.basename(path))}
    for found in report.findings:
        location = run_location(found.path, found.run)
        if location not in by_run:
            location = loose.get(_folder(location), location)
        by_run.setdefault(location, []).append(found)
    return by_run


def _folder(path: str) -> str:
    return posixpath.normpath(posixpath.dirname(path))
