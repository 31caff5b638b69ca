"""The replies of today's HTTP API that list what all the runs hold."""

from collections.abc import Iterable, Sequence
from typing import Any

from tfrepair._fixtures import hparams
from tfrepair._fixtures.current import MEDIA_ROUTES, most_samples
from tfrepair._fixtures.markup import description_html
from tfrepair._fixtures.replies import Catalog, fixed, later, request
from tfrepair._fixtures.sample import About, RunSample

API_VERSION = "2.22.0"  # of the TensorBoard whose replies these are

# Each plugin's tab and element, in TensorBoard's order. Those that we lack are listed as disabled.
_PLUGINS = {
    "timeseries": ("Time Series", None),
    "scalars": ("scalars", "tf-scalar-dashboard"),
    "custom_scalars": ("Custom Scalars", "tf-custom-scalar-dashboard"),
    "images": ("images", "tf-image-dashboard"),
    "audio": ("audio", "tf-audio-dashboard"),
    "debugger-v2": ("Debugger V2", None),
    "graphs": ("graphs", "tf-graph-dashboard"),
    "distributions": ("distributions", "tf-distribution-dashboard"),
    "histograms": ("histograms", "tf-histogram-dashboard"),
    "text": ("text", "tf-text-dashboard"),
    "pr_curves": ("PR Curves", "tf-pr-curve-dashboard"),
    "profile_redirect": ("Profile", "tf-profile-redirect-dashboard"),
    "hparams": ("hparams", "tf-hparams-dashboard"),
    "mesh": ("mesh", "mesh-dashboard"),
    "wit_redirect": ("What-If Tool", "tf-wit-redirect-dashboard"),
    "projector": ("projector", None),
}


def listings(samples: Iterable[RunSample], location: str) -> Catalog:
    runs = sorted(samples, key=lambda sample: (sample.start_time, sample.name))
    catalog = {
        request("runs"): fixed([sample.name for sample in runs]),
        request("plugins_listing"): later(_plugins, runs),
        request("experiments"): fixed([]),
        request("window_properties"): fixed({"window_title": ""}),
        request("plugin/text/tags"): later(_tag_names, runs, "text"),
        request("plugin/timeseries/tags"): later(_time_series_tags, runs),
        request("plugin/graphs/info"): later(_graph_info, runs),
        hparams.EXPERIMENT: later(hparams.experiment_of, runs),
        hparams.SESSION_GROUPS: later(hparams.session_groups_of, runs),
    }
    for kind in ("scalars", "histograms", "distributions", "pr_curves", *MEDIA_ROUTES):
        catalog[request(f"plugin/{kind}/tags")] = later(_tags, runs, kind)
    return catalog | whereabouts(location)


def whereabouts(location: str) -> Catalog:
    environment = {
        "version": API_VERSION,
        "data_location": location,
        "window_title": "",
        "experiment_name": "",
        "experiment_description": "",
        "creation_time": 0.0,
        "debug": {"data_provider": "tfrepair", "flags": {}},
    }
    return {
        request("environment"): fixed(environment),
        request("logdir"): fixed({"logdir": location}),
    }


def _plugins(runs: Sequence[RunSample]) -> dict[str, Any]:
    enabled = {kind for run in runs for kind in _PLUGINS if run.series.get(kind)}
    if enabled & {"scalars", "histograms", "images"}:
        enabled.add("timeseries")
    if _graph_info(runs):
        enabled.add("graphs")
    if any(about.plugin == "hparams" for run in runs for about in run.about.values()):
        enabled.add("hparams")
    listing = {}
    for name, (tab, element) in _PLUGINS.items():
        mechanism = {"type": "NG_COMPONENT"}
        if element:
            mechanism = {"type": "CUSTOM_ELEMENT", "element_name": element}
        elif name == "projector":
            mechanism = {"type": "IFRAME", "module_path": "/data/plugin/projector/index.js"}
        listing[name] = {
            "disable_reload": name in ("graphs", "projector"),
            "enabled": name in enabled,
            "remove_dom": False,
            "tab_name": tab,
            "loading_mechanism": mechanism,
        }
    return listing


def _tag_names(runs: Sequence[RunSample], kind: str) -> dict[str, list[str]]:
    return {run.name: sorted(run.series[kind]) for run in runs if run.series.get(kind)}


def _tags(runs: Sequence[RunSample], kind: str) -> dict[str, Any]:
    listing: dict[str, Any] = {}
    for run in runs:
        for tag, points in run.series.get(kind, {}).items():
            about = run.about.get(tag, About())
            listing.setdefault(run.name, {})[tag] = {
                "displayName": about.display_name,
                "description": description_html(about.description),
                **({"samples": most_samples(points)} if kind in MEDIA_ROUTES else {}),
            }
    return listing


def _time_series_tags(runs: Sequence[RunSample]) -> dict[str, Any]:
    sampled: dict[str, Any] = {}
    for run in runs:
        for tag, points in run.series.get("images", {}).items():
            sampled.setdefault(tag, {})[run.name] = {"maxSamplesPerStep": most_samples(points)}
    listing = {kind: {"runTagInfo": _tag_names(runs, kind)} for kind in ("scalars", "histograms")}
    listing["images"] = {"tagRunSampledInfo": sampled}
    return {k: {**about, "tagDescriptions": _descriptions(runs, k)} for k, about in listing.items()}


def _descriptions(runs: Sequence[RunSample], kind: str) -> dict[str, str]:
    by_tag: dict[str, dict[str, list[str]]] = {}
    for run in runs:
        for tag in run.series.get(kind, {}):
            if text := run.about.get(tag, About()).description:
                by_tag.setdefault(tag, {}).setdefault(text, []).append(run.name)

    def joined(runs_by_text: dict[str, list[str]]) -> str:
        if len(runs_by_text) == 1:
            return next(iter(runs_by_text))
        return "# Multiple descriptions\n" + "\n".join(
            f"## For run{'s' * (len(names) > 1)}: {', '.join(sorted(names))}\n{text}"
            for text, names in sorted(runs_by_text.items())
        )

    return {tag: description_html(joined(texts)) for tag, texts in by_tag.items()}


def _graph_info(runs: Sequence[RunSample]) -> dict[str, Any]:
    info = {}
    for run in runs:
        tags = {
            tag: {
                "tag": tag,
                "conceptual_graph": tag in run.models,
                "op_graph": tag in run.traces,
                "profile": tag in run.profiles,
            }
            for tag in sorted({*run.models, *run.traces, *run.profiles})
        }
        if tags or run.graph is not None:
            info[run.name] = {"run": run.name, "tags": tags, "run_graph": run.graph is not None}
    return info
