"""Replies that are put together from the replies for single series."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs

from tfrepair._fixtures import hparams
from tfrepair._fixtures.blobs import FRONT_END, blob_key, parts_of
from tfrepair._fixtures.current import MEDIA_ROUTES, series_route
from tfrepair._fixtures.replies import Catalog, Reply, Request, later, request

MULTIRUN = "plugin/scalars/scalars_multirun"
TIME_SERIES = "plugin/timeseries/timeSeries"
IMAGE_DATA = "plugin/timeseries/imageData"
METRIC_EVALS = "plugin/hparams/metric_evals"


class Composer:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    @cached_property
    def _scalar_runs(self) -> dict[str, list[str]]:
        runs: dict[str, list[str]] = {}
        for run, tags in self.catalog[request("plugin/scalars/tags")].value().items():
            for tag in tags:
                runs.setdefault(tag, []).append(run)
        return runs

    def by_run(
        self, kind: str, tag: str, runs: Iterable[str], sample: int | None = None
    ) -> dict[str, Any]:
        """The series of those runs that have it."""
        asked = {run: request(series_route(kind), run=run, tag=tag, sample=sample) for run in runs}
        return {run: self.catalog[key].value() for run, key in asked.items() if key in self.catalog}

    def time_series(self, items: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        return [self._time_series(item) for item in items]

    def _time_series(self, item: dict[str, Any]) -> dict[str, Any]:
        plugin, tag, run, sample = map(item.get, ("plugin", "tag", "run", "sample"))
        reply = {"plugin": plugin, "tag": tag}
        if isinstance(run, str):
            reply["run"] = run
        if isinstance(sample, int):
            reply["sample"] = sample
        if not isinstance(tag, str):
            return reply | {"error": "Missing tag"}
        if not isinstance(plugin, str) or plugin not in _AS_TIME_SERIES:
            return reply | {"error": "Invalid plugin"}
        if plugin != "scalars" and "run" not in reply:
            return reply | {"error": "Missing run"}
        if plugin == "images" and "sample" not in reply:
            return reply | {"error": "Missing sample"}
        runs = [run] if run and isinstance(run, str) else self._scalar_runs.get(tag, [])
        found = self.by_run(plugin, tag, runs, sample if plugin == "images" else None)
        convert = _AS_TIME_SERIES[plugin]
        return reply | {"runToSeries": {run: convert(rows) for run, rows in found.items() if rows}}

    def opening_views(self) -> Iterator[tuple[Request, Reply]]:
        """What the front end asks for before anything is toggled, filtered or sorted."""
        for tag, runs in self._scalar_runs.items():
            yield request(MULTIRUN, tag=tag), later(self.by_run, "scalars", tag, runs)
            yield self._one_time_series({"plugin": "scalars", "tag": tag})
        for asked, reply in self.catalog.items():
            params: dict[str, Any] = dict(asked.params)
            if asked.route == series_route("histograms"):
                yield self._one_time_series({"plugin": "histograms", **params})
            elif asked.route == series_route("images"):
                params["sample"] = int(params["sample"])
                yield self._one_time_series({"plugin": "images", **params})
            elif asked.route == MEDIA_ROUTES["images"]:
                yield request(IMAGE_DATA, imageId=_image_id(params["blob_key"])), reply
        for asked, strip in (
            (hparams.EXPERIMENT, hparams.experiment_without_metrics),
            (hparams.SESSION_GROUPS, hparams.groups_without_metrics),
        ):
            whole = self.catalog[asked].value()
            yield request(asked.route, includeMetrics="false"), later(strip, whole)
        yield from self._metric_evals()

    def _one_time_series(self, item: dict[str, Any]) -> tuple[Request, Reply]:
        return request(TIME_SERIES, **item), later(self.time_series, [item])

    def _metric_evals(self) -> Iterator[tuple[Request, Reply]]:
        for group in self.catalog[hparams.SESSION_GROUPS].value()["sessionGroups"]:
            for session in group["sessions"]:
                for name in (metric["name"] for metric in session["metricValues"]):
                    run = hparams.metric_run(session["name"], name["group"])
                    scalars = request(series_route("scalars"), run=run, tag=name["tag"])
                    asked = request(METRIC_EVALS, sessionName=session["name"], **name)
                    yield asked, self.catalog[scalars]


def _image_id(key: str) -> str:
    return blob_key(*parts_of(key), experiment=FRONT_END)


def _scalars(rows: Any) -> list[Any]:
    return [{"wallTime": time, "step": step, "value": value} for time, step, value in rows]


def _histograms(rows: Any) -> list[Any]:
    return [
        {
            "wallTime": time,
            "step": step,
            "bins": [{"min": left, "max": right, "count": count} for left, right, count in buckets],
        }
        for time, step, buckets in rows
    ]


def _images(rows: Any) -> list[Any]:
    return [
        {
            "wallTime": row["wall_time"],
            "step": row["step"],
            "imageId": _image_id(parse_qs(row["query"])["blob_key"][0]),
        }
        for row in rows
    ]


_AS_TIME_SERIES = {"scalars": _scalars, "histograms": _histograms, "images": _images}
