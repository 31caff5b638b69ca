"""One self-contained page that draws each curve before and after its repair."""

import json
import os
from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template

from tfrepair._base.errors import TfrepairError, require
from tfrepair._base.options import Options, PathLike
from tfrepair._base.progress import Progress
from tfrepair._base.version import VERSION
from tfrepair._base.words import printable
from tfrepair._engine.inputs import open_runs
from tfrepair._format.file_names import is_event_file
from tfrepair._storage.output.whole import whole_file
from tfrepair._storage.places import findings_by_run, run_location
from tfrepair._storage.runs import Run
from tfrepair._survey.drawing import TAG_COLUMNS
from tfrepair._survey.model import Survey, outline_as_dict, run_names
from tfrepair._survey.survey import survey
from tfrepair._survey.waste import waste_caveats
from tfrepair._survey.words import verdict_in_words

POINTS_TO_DRAW = 600_000
MAX_CURVES = 200_000
# They become one script, so each may use what any other declares. Only the last does anything.
_SCRIPTS = (
    *("words", "dom", "tables", "address", "data", "axes", "traces", "marks", "chart"),
    *("evidence", "curves", "waste", "run", "overview", "nav", "main"),
)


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
    _refuse_unfit(file, paths, inputs)
    title = ", ".join(map(run_location, paths))
    found, drawings = survey(
        runs, options, tags=tags, points_to_draw=POINTS_TO_DRAW, progress=progress
    )
    curves = sum(tag.kind == "scalars" for run in found.runs for tag in run.tags)
    if curves > MAX_CURVES:
        raise TfrepairError(
            f"{title}: its {curves:,} curves are over a page's limit of {MAX_CURVES:,}; "
            "choose some runs with --run"
        )
    with whole_file(os.path.realpath(file)) as page:
        page.writelines(_render(title, found, drawings, options, plotly.read_bytes()))
    return found


def _refuse_unfit(file: str, paths: Sequence[str], inputs: Iterable[str]) -> None:
    if "://" in file:
        raise TfrepairError(f"{run_location(file)}: the page must be a local file")
    if not os.path.basename(file) or (os.path.exists(file) and not os.path.isfile(file)):
        raise TfrepairError(f"'{file}' is not a file; give the page a name such as report.html")
    real = os.path.realpath(file)
    if os.path.exists(real) and any(_is_same(real, each) for each in (*paths, *inputs)):
        raise TfrepairError(f"{file}: it is part of the input; give the page another name")
    if is_event_file(os.path.basename(file)) or is_event_file(os.path.basename(real)):
        raise TfrepairError(
            f"{file}: TensorBoard loads any name with 'tfevents' in it; give the page another"
        )
    if os.path.exists(real) and os.path.getsize(real) and not _is_named_as_page(real):
        raise TfrepairError(f"{file}: it exists and is not an .html file, so it is not replaced")


def _is_same(file: str, location: str) -> bool:
    return os.path.exists(location) and os.path.samefile(file, location)


def _is_named_as_page(file: str) -> bool:
    return file.lower().endswith((".html", ".htm"))


def _render(
    title: str, found: Survey, drawings: Sequence[bytes], options: Options, plotly: bytes
) -> Iterator[bytes]:
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS).encode()
    # A browser reads every line ending as a newline before it takes the hash.
    scripts = plotly.replace(b"\r\n", b"\n"), script
    # The page runs these two scripts and nothing else, and can fetch nothing.
    hashes = (b64encode(sha256(code).digest()).decode() for code in scripts)
    markup = Template(_asset("page.html")).substitute(
        hashes=" ".join(f"'sha256-{digest}'" for digest in hashes),
        title=escape(printable(title)),
        made_by=f"tfrepair {VERSION}, with --purge {options.purge} --rerun {options.rerun}",
        style=_asset("page.css"),
    )
    yield markup.encode()
    yield _data("survey", json.dumps(_outline(title, found), allow_nan=False).encode())
    # Each run has an element of its own, which is parsed only when the run is shown.
    yield from (_data(f"drawing-{index}", drawing) for index, drawing in enumerate(drawings))
    yield from (b"<script>%b</script>\n" % code for code in scripts)


def _outline(title: str, found: Survey) -> dict[str, object]:
    """The survey without its tags, and with each run's findings, label and sums beside it."""
    outline, findings = outline_as_dict(found), findings_by_run(found)
    names = run_names(found)
    for entry, run in zip(outline["runs"], found.runs, strict=True):
        own = findings.pop(run_location(run.path, run.name), [])
        notes = list(waste_caveats(run.waste, own))
        if run.job != run.name and run.waste.steps_margin:
            notes.append(f"The total counts this job once, as {names[run.path, run.job]}.")
        entry.update(
            label=printable(names[run.path, run.name]),
            findings=list(map(vars, own)),
            waste_notes=notes,
            verdicts=list(map(verdict_in_words, run.verdicts)),
            points=sum(tag.points for tag in run.tags),
            dropped_points=sum(tag.dropped_points for tag in run.tags),
            set_aside_points=sum(tag.set_aside_points for tag in run.tags),
        )
    return {
        **outline,
        "title": title,
        "tag_columns": TAG_COLUMNS,
        "findings": [vars(each) for of_no_run in findings.values() for each in of_no_run],
        "waste_notes": list(waste_caveats(found.waste, found.findings)),
    }


def _data(name: str, content: bytes) -> bytes:
    # Without a "<", no tag can end the element that holds the data.
    safe = content.replace(b"<", b"\\u003c")
    return b'<script id="%b" type="application/json">%b</script>\n' % (name.encode(), safe)


def _asset(name: str) -> str:
    return files("tfrepair._survey").joinpath("assets").joinpath(name).read_text("utf-8")
