"""One self-contained page that draws each curve before and after its repair."""

import json
import os
import secrets
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from tfrepair._base.errors import TfrepairError, explain, require
from tfrepair._base.options import Options, PathLike
from tfrepair._base.progress import Progress
from tfrepair._base.version import VERSION
from tfrepair._base.words import printable
from tfrepair._engine.inputs import open_runs
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.runs import Run
from tfrepair._storage.urls import shown
from tfrepair._survey.model import Survey
from tfrepair._survey.survey import survey

POINTS_TO_DRAW = 600_000
MAX_CURVES = 200_000
_SCRIPTS = ("words.js", "charts.js", "page.js")


def write_page(path: str, file: str, *, options: Options, progress: Progress | None = None) -> None:
    """`draw_runs` for the logs under `path`."""
    with open_runs(path, options, progress) as runs:
        draw_runs(runs, options, file, progress=progress)


def draw_runs(
    runs: Sequence[Run],
    options: Options,
    file: PathLike,
    *,
    tags: Sequence[str] = (),
    progress: Progress | None = None,
) -> Survey:
    """Survey `runs` and draw them in `file`, which appears whole or not at all."""
    plotly = files(require("plotly", "html")).joinpath("package_data/plotly.min.js")
    file, paths = os.fspath(file), list(dict.fromkeys(run.path for run in runs))
    inputs = (stored.location for run in runs for stored in (*run.files, *run.sidecars))
    _refuse_unfit(file, [*paths, *inputs])
    path = ", ".join(paths)
    found = survey(runs, options, tags=tags, points_to_draw=POINTS_TO_DRAW, progress=progress)
    if (curves := sum(len(run.curves) for run in found.runs)) > MAX_CURVES:
        raise TfrepairError(
            f"{path}: its {curves:,} curves are over a page's limit of {MAX_CURVES:,}; "
            "choose some runs with --run"
        )
    _write_whole(file, _render(path, found, options, plotly.read_text("utf-8")).encode())
    return found


def _refuse_unfit(file: str, inputs: Iterable[str]) -> None:
    if "://" in file:
        raise TfrepairError(f"{shown(file)}: the page must be a local file")
    if not os.path.basename(file) or (os.path.exists(file) and not os.path.isfile(file)):
        raise TfrepairError(f"'{file}' is not a file; give the page a name such as report.html")
    real = os.path.realpath(file)
    if os.path.exists(real) and any(os.path.realpath(location) == real for location in inputs):
        raise TfrepairError(f"{file}: it is part of the input; give the page another name")
    if is_event_file(os.path.basename(file)) or is_event_file(os.path.basename(real)):
        raise TfrepairError(
            f"{file}: TensorBoard loads any name with 'tfevents' in it; give the page another"
        )
    if os.path.exists(real) and os.path.getsize(real) and not _is_named_as_page(real):
        raise TfrepairError(f"{file}: it exists and is not an .html file, so it is not replaced")


def _is_named_as_page(file: str) -> bool:
    return file.lower().endswith((".html", ".htm"))


def _render(path: str, found: Survey, options: Options, plotly: str) -> str:
    def asset(name: str) -> str:
        return files("tfrepair._survey").joinpath("assets").joinpath(name).read_text("utf-8")

    data = {**found.to_dict(), "path": path}
    for entry, run in zip(data["runs"], found.runs, strict=True):
        entry["curves"] = run.curves
        for tag in entry["tags"]:
            del tag["sparkline"]
    script = "\n".join(map(asset, _SCRIPTS))
    # The page runs these two scripts and nothing else, and can fetch nothing.
    hashes = (b64encode(sha256(text.encode()).digest()).decode() for text in (plotly, script))
    return Template(asset("page.html")).substitute(
        hashes=" ".join(f"'sha256-{digest}'" for digest in hashes),
        title=escape(printable(path)),
        made_by=f"tfrepair {VERSION}, with --purge {options.purge} --rerun {options.rerun}",
        style=asset("page.css"),
        # Without a "<", no tag can end the element that holds the data.
        data=json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        plotly=plotly,
        script=script,
    )


def _write_whole(file: str, content: bytes) -> None:
    target = os.path.realpath(file)
    folder = os.path.dirname(target)
    unfinished = os.path.join(folder, f".tfrepair-page-{secrets.token_hex(8)}")
    try:
        if not os.path.exists(folder):
            os.makedirs(folder, exist_ok=True)
        with open(unfinished, "xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(unfinished, target)
    except OSError as error:
        raise TfrepairError(explain(error, file)) from None
    finally:
        with suppress(OSError):
            os.unlink(unfinished)
