"""The replies of today's HTTP API that concern one run."""

from collections import Counter
from typing import Any
from urllib.parse import urlencode

import numpy as np

from tfrepair._events import values
from tfrepair._events.distributions import BASIS_POINTS, distribution_of
from tfrepair._fixtures import graphs
from tfrepair._fixtures.blobs import blob_key
from tfrepair._fixtures.caps import Caps
from tfrepair._fixtures.markup import text_html
from tfrepair._fixtures.replies import BYTES, PROTOBUF_TEXT, Catalog, fixed, later, request
from tfrepair._fixtures.sample import Recipe, RunSample, Series, Take

MEDIA_ROUTES = {"images": "plugin/images/individualImage", "audio": "plugin/audio/individualAudio"}
_COUNTS = ("true_positives", "false_positives", "true_negatives", "false_negatives")


def series_route(kind: str) -> str:
    return f"plugin/{kind}/{kind}"


def recipe(caps: Caps) -> Recipe:
    return {
        "scalars": Take("scalars", caps["scalars"]),
        "histograms": Take("histograms", caps["histograms"], _buckets),
        "distributions": Take("histograms", caps["distributions"], _distribution),
        "images": Take("images", caps["images"], values.images_of),
        "audio": Take("audio", caps["audio"], _clips),
        "text": Take("text", caps["text"], values.text_of),
        "pr_curves": Take("pr_curves", caps["pr_curves"], values.pr_curve_of),
        **graphs.TAKES,
    }


def _buckets(value: Any) -> Any:
    return values.histogram_of(value).buckets


def _distribution(value: Any) -> list[float]:
    return distribution_of(_buckets(value))


def _clips(value: Any) -> list[values.Media]:
    content_type = BYTES if value.HasField("audio") else "audio/wav"  # as the Rust loader has it
    return [clip._replace(content_type=content_type) for clip in values.clips_of(value)]


def most_samples(points: Series) -> int:
    return max(map(len, points["value"]), default=0)


def run_catalog(sample: RunSample) -> Catalog:
    run = sample.name
    catalog: Catalog = {}

    def add(kind: str, make: Any, *arguments: Any, **params: str) -> None:
        for tag, points in sample.series[kind].items():
            asked = request(series_route(kind), run=run, tag=tag, **params)
            catalog[asked] = later(make, points, *arguments)

    add("scalars", np.ndarray.tolist)
    add("histograms", _histogram_rows)
    add("distributions", _distribution_rows)
    add("text", _text_rows, True, markdown="true")
    add("text", _text_rows, False, markdown="false")
    add("pr_curves", _pr_curves, run)
    for kind in MEDIA_ROUTES:
        for tag, points in sample.series[kind].items():
            _add_media(catalog, kind, run, tag, points)
    _add_graphs(catalog, sample)
    return catalog


def _histogram_rows(points: Series) -> list[Any]:
    return [(time, step, buckets.tolist()) for time, step, buckets in points.tolist()]


def _distribution_rows(points: Series) -> list[Any]:
    return [
        (time, step, list(zip(BASIS_POINTS, quantiles, strict=True)))
        for time, step, quantiles in points.tolist()
    ]


def _text_rows(points: Series, markdown: bool) -> list[Any]:
    return [
        {"wall_time": time, "step": step, "text": text_html(texts, markdown)}
        for time, step, texts in points.tolist()
    ]


def _pr_curves(points: Series, run: str) -> dict[str, Any]:
    rows = []
    for time, step, curve in points.tolist():
        counts = np.nan_to_num(curve[:4].astype(np.float64), posinf=0, neginf=0)
        counts = counts.clip(-(2**53), 2**53).astype(np.int64)
        end = max(np.flatnonzero(counts[0] + counts[1]), default=0) + 1
        rows.append(
            {
                "wall_time": time,
                "step": step,
                "precision": curve[4, :end].tolist(),
                "recall": curve[5, :end].tolist(),
                **dict(zip(_COUNTS, counts[:, :end].tolist(), strict=True)),
                "thresholds": np.linspace(0, 1, curve.shape[1])[:end].tolist(),
            }
        )
    return {run: rows}


def _add_media(catalog: Catalog, kind: str, run: str, tag: str, points: Series) -> None:
    listed: list[list[Any]] = [[] for _ in range(max(most_samples(points), 1))]
    repeats: Counter[int] = Counter()
    for time, step, items in points.tolist():
        # TensorBoard's key has no room for a step that was logged twice, so ours grows.
        repeat = [repeats[step]] if repeats[step] else []
        repeats[step] += 1
        for at, media in enumerate(items):
            row: dict[str, Any] = {"wall_time": time, "step": step}
            if kind == "images":
                # Items 0 and 1 of an image summary are its width and height.
                query = {"blob_key": blob_key(run, tag, step, at + 2, *repeat)}
                content_type = values.format_of(media.data)[1]
            else:
                content_type = media.content_type
                key = blob_key(run, tag, step, at, *repeat)
                query = {"blob_key": key, "content_type": content_type}
                row |= {"label": "", "contentType": content_type}
            catalog[request(MEDIA_ROUTES[kind], **query)] = fixed(media.data, content_type)
            listed[at].append(row | {"query": urlencode(query)})
    for at, rows in enumerate(listed):
        catalog[request(series_route(kind), run=run, tag=tag, sample=at)] = fixed(rows)


def _add_graphs(catalog: Catalog, sample: RunSample) -> None:
    def add(route: str, make: Any, data: bytes, **params: str) -> None:
        asked = request(f"plugin/graphs/{route}", run=sample.name, **params)
        catalog[asked] = later(make, data, content_type=PROTOBUF_TEXT)

    if sample.graph is not None:
        add("graph", graphs.graph_text, sample.graph, conceptual="false")
    for tag, trace in sample.traces.items():
        add("graph", graphs.trace_text, trace, tag=tag, conceptual="false")
    for tag, model in sample.models.items():
        add("graph", graphs.graph_text, model, tag=tag, conceptual="true")
    for tag, profile in sample.profiles.items():
        add("run_metadata", graphs.profile_text, profile, tag=tag)
