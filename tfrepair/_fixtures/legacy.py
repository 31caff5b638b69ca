"""What `serialize_tensorboard` wrote against the backend of TensorFlow 0.12."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

import numpy as np

from tfrepair._events.distributions import BASIS_POINTS, quantiles
from tfrepair._events.values import clips_of, format_of, histogram_of, images_of
from tfrepair._fixtures import graphs
from tfrepair._fixtures.caps import Caps
from tfrepair._fixtures.index import digest
from tfrepair._fixtures.replies import PROTOBUF_TEXT, Catalog, Request, fixed, later, request
from tfrepair._fixtures.sample import Recipe, RunSample, Series, Take

MEDIA_ROUTES = {"images": "individualImage", "audio": "individualAudio"}
_SUFFIXES = {
    "individualImage": ".png",
    "individualAudio": ".wav",
    "graph": ".pbtxt",
    "run_metadata": ".pbtxt",
}
_MAX_NAME = 255
_FOLDS_CASE = sys.platform in ("darwin", "win32")


def recipe(caps: Caps) -> Recipe:
    return {
        "scalars": Take("scalars", caps["scalars"]),
        "histograms": Take("histograms", caps["histograms"], _histogram),
        "compressedHistograms": Take("histograms", caps["distributions"], _compressed, False),
        "images": Take("images", caps["images"], images_of),
        "audio": Take("audio", caps["audio"], clips_of),
        **graphs.TAKES,
    }


def _histogram(value: Any) -> list[Any]:
    left, right, counts = histogram_of(value).buckets.T
    if value.HasField("histo"):
        h = value.histo
        return [h.min, h.max, h.num, h.sum, h.sum_squares, list(h.bucket_limit), list(h.bucket)]
    if not len(counts):
        return [0.0, 0.0, 0.0, 0.0, 0.0, [], []]
    # TF2 does not record the sums, so each value counts as the middle of its bucket.
    with np.errstate(all="ignore"):
        middles = (left + right) / 2
        sums = [float((counts * middles**power).sum()) for power in range(3)]
    return [float(left[0]), float(right[-1]), *sums, right.tolist(), counts.tolist()]


def _compressed(value: Any) -> list[float]:
    """Empty for a histogram of no values."""
    low, high, number, _, _, limits, counts = _histogram(value)
    return quantiles(low, high, limits, np.array(counts, np.float64)) if number else []


def catalog_of(samples: Sequence[RunSample]) -> Catalog:
    catalog: Catalog = {}
    runs = {sample.name: _add_run(catalog, sample) for sample in samples}
    catalog[request("runs")] = fixed(runs)
    catalog[request("scalars")] = later(_overview, samples)
    return catalog


def _overview(samples: Sequence[RunSample]) -> dict[str, Any]:
    def ten_of(points: Series) -> Any:
        last = len(points) - 1
        return (points if last < 10 else points[[last * i // 9 for i in range(10)]]).tolist()

    return {
        sample.name: {tag: ten_of(points) for tag, points in sample.series["scalars"].items()}
        for sample in samples
    }


def _add_run(catalog: Catalog, sample: RunSample) -> dict[str, Any]:
    """Add the run's replies, and return its entry in `runs.json`."""
    run = sample.name
    entry: dict[str, Any] = {}
    for route in ("scalars", "histograms", "compressedHistograms"):
        entry[route] = list(sample.series[route])
        rows: Any = _compressed_rows if route == "compressedHistograms" else np.ndarray.tolist
        for tag, points in sample.series[route].items():
            catalog[request(route, run=run, tag=tag)] = later(rows, points)
    for route in MEDIA_ROUTES:
        media = dict(_by_sample(sample.series[route]))
        entry[route] = list(media)
        for tag, items in media.items():
            _add_media(catalog, route, run, tag, items)
    entry["run_metadata"] = list(sample.profiles)
    for tag, profile in sample.profiles.items():
        reply = later(graphs.profile_text, profile, content_type=PROTOBUF_TEXT)
        catalog[request("run_metadata", run=run, tag=tag)] = reply
    # A run had one graph then, so TF2's tagged graphs stand in only where it has none.
    candidates: list[tuple[Any, bytes]] = []
    if sample.graph is not None:
        candidates.append((graphs.graph_text, sample.graph))
    candidates += [(graphs.trace_text, trace) for trace in sample.traces.values()]
    candidates += [(graphs.graph_text, model) for model in sample.models.values()]
    if candidates:
        catalog[request("graph", run=run)] = later(*candidates[0], content_type=PROTOBUF_TEXT)
    return entry | {
        "graph": bool(candidates),
        "meta_graph": sample.has_meta_graph,
        "firstEventTimestamp": sample.first_time,
    }


def _compressed_rows(points: Series) -> list[Any]:
    # The old backend left the time and the step off a histogram of no values.
    return [
        [time, step, list(zip(BASIS_POINTS, values, strict=True))]
        if values
        else [(point, 0.0) for point in BASIS_POINTS]
        for time, step, values in points.tolist()
    ]


def _by_sample(series: dict[str, Series]) -> Iterator[tuple[str, list[Any]]]:
    """A step had one image or clip then. As in TF1, several make the tags `TAG/0`, `TAG/1`..."""
    taken = set(series)
    for tag, points in series.items():
        rows = points.tolist()
        width = max((len(items) for _, _, items in rows), default=1)
        for at in range(max(width, 1)):
            name = tag if width <= 1 else f"{tag}/{at}"
            while width > 1 and name in taken:
                name += "_"
            taken.add(name)
            yield name, [(time, step, items[at]) for time, step, items in rows if at < len(items)]


def _add_media(catalog: Catalog, route: str, run: str, tag: str, items: list[Any]) -> None:
    listed = []
    for index, (time, step, media) in enumerate(items):
        asked = request(MEDIA_ROUTES[route], index=index, tag=tag, run=run)
        catalog[asked] = fixed(media.data, format_of(media.data)[1])
        about = {"width": media.width, "height": media.height}
        about = about if route == "images" else {"content_type": media.content_type}
        listed.append({"wall_time": time, "step": step, **about, "query": _query(asked)})
    catalog[request(route, run=run, tag=tag)] = fixed(listed)


def _query(asked: Request) -> str:
    params = asked.params
    if asked.route in MEDIA_ROUTES.values():
        params = tuple(sorted(params, key=lambda pair: ("index", "tag", "run").index(pair[0])))
    return urlencode(params, errors="backslashreplace").replace("~", "%7E")


def file_name(asked: Request) -> str:
    """The name that the original gave."""
    url = f"{asked.route}?{_query(asked)}" if asked.params else asked.route
    return re.sub(r"[%&?+=]", "_", url) + _SUFFIXES.get(asked.route, ".json")


def file_names(requests: Iterable[Request]) -> dict[Request, str]:
    """The original's names, except where one is taken or too long for a file system."""
    names: dict[Request, str] = {}
    taken: set[str] = set()
    for asked in sorted(requests, reverse=True):
        name = file_name(asked)
        folded = name.lower() if _FOLDS_CASE else name
        if folded in taken or len(name) > _MAX_NAME:
            stem, _, suffix = name.rpartition(".")
            name = f"{stem[:200]}~{digest(asked)}.{suffix}"  # no original name has a tilde
        taken.add(folded)
        names[asked] = name
    return names
