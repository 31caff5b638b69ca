"""Records what a release promises, in a new folder beside this file.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE:tests python tests/promises/record.py COMMIT

The paths must be absolute. A folder that has been committed is never edited.
"""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from support import interface
from support.backend import FIXTURES, STATUSES, fetch, serve_command
from support.cli import tfrepair
from support.logs import scalar, write_attempt


def write_inputs(folder):
    """A resume with damage, a rerun, and a table."""
    first = write_attempt(folder / "logs/resumed", range(1, 13), 0, tags=("loss", "lr"))
    first.write_bytes(first.read_bytes() + scalar("loss", 13)[:-5])
    write_attempt(folder / "logs/resumed", range(11, 21), 100, tags=("loss", "lr"))
    write_attempt(folder / "logs/rerun", range(1, 7), 200)
    write_attempt(folder / "logs/rerun", range(1, 9), 300)
    epochs = [*range(8), *range(7, 12)]
    (folder / "history.csv").write_text("epoch,loss\n" + "".join(f"{e},0.5\n" for e in epochs))


def record_stored(folder):
    def run(*arguments):
        result = tfrepair(*arguments, cwd=folder)
        assert result.returncode in (0, 1), result.stderr
        return result.stdout

    (folder / "report.json").write_text(run("check", "logs", "--format", "json"))
    run("repair", "logs", "-o", "output")
    run("fixtures", "logs/rerun", "-o", "fixtures")
    shutil.copytree(folder / "logs", folder / "changed")
    run("repair", "changed", "--in-place")
    with interface.watching(folder) as (lines, process):
        log = [next(lines)]
        while (log[-1]["action"], log[-1]["run"]) != ("add", "resumed"):
            log.append(next(lines))
        process.terminate()
        log += lines
    (folder / "watch.jsonl").write_text("".join(json.dumps(line) + "\n" for line in log))


def requests_by_route(scratch):
    """One request for each route: those that fixtures hold, and those that `serve` composes."""
    tfrepair("fixtures", FIXTURES / "current/logs", "-o", scratch / "fixtures")
    index = json.loads((scratch / "fixtures/index.json").read_text())
    by_route = {entry["path"]: entry["params"] for entry in index["requests"]}
    series, evals = by_route["/data/plugin/scalars/scalars"], "/data/plugin/hparams/metric_evals"
    groups = {"allowedStatuses": STATUSES, "sliceSize": 10}
    metric = {key: by_route[evals][key] for key in ("group", "tag")}
    bodies = {
        "scalars/scalars_multirun": [("tag", series["tag"]), ("runs", series["run"])],
        "timeseries/timeSeries": [("requests", json.dumps([{"plugin": "scalars", **series}]))],
        "hparams/experiment": "{}",
        "hparams/session_groups": json.dumps(groups),
        "hparams/metric_evals": json.dumps({**by_route[evals], "metricName": metric}),
    }
    for route, params in by_route.items():
        body = bodies.get(route.removeprefix("/data/plugin/"))
        yield route + (f"?{urlencode(params)}" if params and not body else ""), body
    image = by_route["/data/plugin/images/individualImage"]["blob_key"]
    table = {"request": json.dumps(groups), "columnsVisibility": "[]", "format": "csv"}
    yield f"/data/plugin/timeseries/imageData?{urlencode({'imageId': image})}", None
    yield f"/data/plugin/scalars/scalars?{urlencode({**series, 'format': 'csv'})}", None
    yield f"/data/plugin/hparams/download_data?{urlencode(table)}", None
    yield "/experiment/1/data/runs", None
    yield "/", None


def legacy_requests():
    runs = json.loads((FIXTURES / "legacy/expected/runs.json").read_text())["train"]
    yield from (("/data/runs.json", None), ("/data/scalars", None), ("/data/graph?run=train", None))
    for route in (
        "scalars",
        "histograms",
        "compressedHistograms",
        "images",
        "audio",
        "run_metadata",
    ):
        series = urlencode({"run": "train", "tag": runs[route][0]})
        yield f"/data/{route}?{series}", None
        if media := {"images": "individualImage", "audio": "individualAudio"}.get(route):
            yield f"/data/{media}?{series}&index=0", None


def routes(source, requests):
    found = []
    with serve_command(FIXTURES / source) as (base, _):
        for url, body in requests:
            answer = fetch(base, url, body)
            assert answer.status == 200, (url, answer)
            found.append({"url": url, "body": body, **interface.reply_shape(answer)})
    return found


def main(commit):
    release = Path(__file__).parent / commit
    stored = release / "stored"
    stored.mkdir(parents=True)
    write_inputs(stored)
    with TemporaryDirectory() as name:
        scratch = Path(shutil.copytree(stored, Path(name, "copy")))
        reports = {name: interface.report_of(name, scratch) for name in interface.REPORTING}
        served = {
            "current/logs": routes("current/logs", list(requests_by_route(scratch))),
            "legacy/expected": routes("legacy/expected", legacy_requests()),
        }
    record_stored(stored)
    has_layers = (Path(interface.tfrepair.__file__).parent / "_base").is_dir()
    report = import_module("tfrepair._base.report" if has_layers else "tfrepair._report")
    listing = {
        "flags": interface.flags(),
        "callables": interface.callables(),
        "classes": interface.classes(),
        "findings": report.SEVERITIES,
        "exit codes": {name: code for name, (code, _) in reports.items()},
        "reports": {name: sorted(interface.fields(found)) for name, (_, found) in reports.items()},
        "routes": served,
    }
    (release / "interface.json").write_text(json.dumps(listing, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
