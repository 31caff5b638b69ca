"""`write_fixtures`: a backend's replies as files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, get_args

from tfrepair._errors import TfrepairError
from tfrepair._fixtures import current, legacy
from tfrepair._fixtures.caps import Samples, caps_for
from tfrepair._fixtures.layouts import current_files, legacy_files
from tfrepair._fixtures.sample import RunSample
from tfrepair._fixtures.sampler import SampleRuns
from tfrepair._inputs import open_runs
from tfrepair._options import Options, PathLike, Purge, Rerun, one_of, options
from tfrepair._output.outputs import open_output
from tfrepair._pipeline import Outcome, process, report_of
from tfrepair._progress import Progress
from tfrepair._report import Finding, Report, finding
from tfrepair._words import counted, quoted

Layout = Literal["current", "legacy"]


def write_fixtures(
    path: PathLike,
    out: PathLike,
    *,
    layout: Layout = "current",
    samples: Samples = None,
    purge: Purge = "auto",
    rerun: Rerun = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write what TensorBoard would reply for the repaired logs under `path` to the folder `out`.

    `samples` caps the points of each series: a count, "all", or either of those by kind, as in
    `{"scalars": "all", "images": 2}`. The report describes the input. Raises TfrepairError, with
    nothing written, if there are no logs or `out` is refused.
    """
    chosen = options(purge=purge, rerun=rerun, run=run, jobs=jobs, scheduler=scheduler)
    return write_named({os.fspath(path): ""}, out, layout, samples, chosen, overwrite, progress)


def write_named(
    prefixes: Mapping[str, str],
    out: PathLike,
    layout: str,
    samples: Samples,
    chosen: Options,
    overwrite: bool,
    progress: Progress | None,
) -> Report:
    """The same for several paths, each with a prefix for the names of its runs."""
    layout = one_of("layout", layout, get_args(Layout))
    caps = caps_for(layout, samples)
    is_legacy = layout == "legacy"
    task = SampleRuns((legacy if is_legacy else current).recipe(caps), list_purged=is_legacy)
    with (
        open_runs(prefixes, progress) as runs,
        open_output(out, runs=runs, overwrite=overwrite, gets_event_files=False) as output,
    ):
        outcomes = process(runs, chosen, task, progress, passes=2)
        by_name: dict[str, RunSample] = {}
        for outcome in outcomes:
            for sample in outcome.value or ():
                outcome.findings.extend(_about_skipped(outcome, sample))
                sample.name = prefixes.get(outcome.report.path, "") + sample.name
                if by_name.setdefault(sample.name, sample) is not sample:
                    raise TfrepairError(f"two runs would be called {quoted(sample.name)}")
        if by_name:
            files = (legacy_files if is_legacy else current_files)(list(by_name.values()))
            with output.sink.unit() as unit:
                for name, reply in files.items():
                    unit.write(name, reply.body())
            output.publish(unit.names)
        return report_of(outcomes)


def _about_skipped(outcome: Outcome[list[RunSample]], sample: RunSample) -> Iterator[Finding]:
    for tag, count in sample.skipped.items():
        yield finding(
            "malformed-value",
            f"{counted(count, 'value')} of {quoted(tag)} could not be decoded, and got no reply",
            path=outcome.report.path,
            run=outcome.report.name,
            tag=tag,
            count=count,
        )
