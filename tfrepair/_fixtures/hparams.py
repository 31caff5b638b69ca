"""The whole experiment and all of its session groups, of which a query then takes a part."""

import json
import math
import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from tfrepair._events.hparams import hparams_data_of, setting_of
from tfrepair._events.schema import Value
from tfrepair._events.values import MalformedValue
from tfrepair._fixtures.replies import request
from tfrepair._fixtures.sample import RunSample

EXPERIMENT = request("plugin/hparams/experiment")
SESSION_GROUPS = request("plugin/hparams/session_groups")
STATUSES = ("STATUS_UNKNOWN", "STATUS_SUCCESS", "STATUS_FAILURE", "STATUS_RUNNING")
_TYPES = ("DATA_TYPE_UNSET", "DATA_TYPE_STRING", "DATA_TYPE_BOOL", "DATA_TYPE_FLOAT64")
_DATASETS = ("DATASET_UNKNOWN", "DATASET_TRAINING", "DATASET_VALIDATION")


def metric_run(session: str, group: str) -> str:
    """The run that holds a session's metrics of one group."""
    return posixpath.normpath(posixpath.join(session, group))


def as_text(setting: Any) -> str:
    """How a setting is spelled in a column that also holds other types."""
    return setting if isinstance(setting, str) else json.dumps(setting)


def _named(names: Sequence[str], number: int) -> str:
    return names[number if 0 <= number < len(names) else 0]


def _logged(run: RunSample, part: str) -> Any:
    """The run's `experiment`, `session_start_info` or `session_end_info`, or None."""
    about = run.about.get(f"_hparams_/{part}")
    if about is None:
        return None
    try:
        data = hparams_data_of(Value(metadata={"plugin_data": {"content": about.content}}))
    except MalformedValue:
        return None
    return getattr(data, part) if data.HasField(part) else None


def _starts(runs: Sequence[RunSample]) -> Iterator[tuple[RunSample, Any]]:
    for run in sorted(runs, key=lambda run: run.name):
        if (start := _logged(run, "session_start_info")) is not None:
            yield run, start


def experiment_of(runs: Sequence[RunSample]) -> dict[str, Any]:
    """The first experiment that a run declares, or else the one that the sessions imply."""
    logged = next((e for run in runs if (e := _logged(run, "experiment")) is not None), None)
    if logged is None:
        settings = _implied_hparams(runs)
        metrics = [_metric(group, tag) for tag, group in _implied_metrics(runs) if settings]
    else:
        settings = [_declared_hparam(info) for info in logged.hparam_infos]
        metrics = [
            _metric(m.name.group, m.name.tag, m.display_name, m.description, m.dataset_type)
            for m in logged.metric_infos
        ]
    return {
        **{text: getattr(logged, text, "") for text in ("name", "description", "user")},
        "timeCreatedSecs": getattr(logged, "time_created_secs", 0.0),
        "hparamInfos": sorted(settings, key=lambda info: (not info["differs"], info["name"])),
        "metricInfos": metrics,
    }


def _metric(
    group: str, tag: str, display_name: str = "", description: str = "", dataset: int = 0
) -> dict[str, Any]:
    return {
        "name": {"group": group, "tag": tag},
        "displayName": display_name,
        "description": description,
        "datasetType": _named(_DATASETS, dataset),
    }


def _declared_hparam(info: Any) -> dict[str, Any]:
    described = {
        "name": info.name,
        "displayName": info.display_name,
        "description": info.description,
        "type": _named(_TYPES, info.type),
        "differs": info.differs,
    }
    if info.HasField("domain_discrete"):
        described["domainDiscrete"] = [setting_of(value) for value in info.domain_discrete.values]
    elif info.HasField("domain_interval"):
        interval = info.domain_interval
        described["domainInterval"] = {
            "minValue": interval.min_value,
            "maxValue": interval.max_value,
        }
    return described


def _settings(start: Any) -> dict[str, Any]:
    """A session's hparams, without those that JSON cannot hold."""
    settings = ((name, setting_of(start.hparams[name])) for name in sorted(start.hparams))
    return {
        name: value
        for name, value in settings
        if isinstance(value, str) or (value is not None and math.isfinite(value))
    }


def _implied_hparams(runs: Sequence[RunSample]) -> list[dict[str, Any]]:
    by_name: dict[str, list[Any]] = {}
    for _, start in _starts(runs):
        for name, value in _settings(start).items():
            by_name.setdefault(name, []).append(value)
    infos = []
    for name, values in by_name.items():
        types = set(map(type, values))
        domain = sorted(set(values if types in ({float}, {bool}) else map(as_text, values)))
        info = {"name": name, "displayName": "", "description": "", "differs": len(domain) > 1}
        if types == {float}:
            interval = {"minValue": domain[0], "maxValue": domain[-1]}
            infos.append(info | {"type": "DATA_TYPE_FLOAT64", "domainInterval": interval})
        else:
            kind = "DATA_TYPE_BOOL" if types == {bool} else "DATA_TYPE_STRING"
            infos.append(info | {"type": kind, "domainDiscrete": domain})
    return infos


def _implied_metrics(runs: Sequence[RunSample]) -> list[tuple[str, str]]:
    """The tag and group of each scalar in a session's run, or in a run below it."""
    sessions = {run.name for run, _ in _starts(runs)}
    found: set[tuple[str, str]] = set()
    for run in runs:
        session = run.name
        while session and session not in sessions:
            session = session.rpartition("/")[0]
        if session:
            found.update((tag, run.name[len(session) + 1 :]) for tag in run.series["scalars"])
    return sorted(found)


def session_groups_of(runs: Sequence[RunSample]) -> dict[str, Any]:
    names = [metric["name"] for metric in experiment_of(runs)["metricInfos"]]
    scalars = {run.name: run.series["scalars"] for run in runs}
    groups: dict[str, Any] = {}
    for run, start in _starts(runs):
        metrics = []
        for name in names:
            points = scalars.get(metric_run(run.name, name["group"]), {}).get(name["tag"])
            for time, step, value in [] if points is None else points[-1:].tolist():
                metrics.append(_metric_value(name, value, step, time))
        end = _logged(run, "session_end_info")
        session = {
            "name": run.name,
            "startTimeSecs": start.start_time_secs,
            "endTimeSecs": getattr(end, "end_time_secs", 0.0),
            "status": _named(STATUSES, getattr(end, "status", 0)),
            "modelUri": start.model_uri,
            "monitorUrl": start.monitor_url,
            "metricValues": metrics,
        }
        name = start.group_name or run.name
        group = {"name": name, "hparams": _settings(start), "monitorUrl": start.monitor_url}
        groups.setdefault(name, group | {"sessions": []})["sessions"].append(session)
    listed = [g | {"metricValues": mean_metrics(g["sessions"])} for _, g in sorted(groups.items())]
    return {"sessionGroups": listed, "totalSize": len(listed)}


def _metric_value(name: Any, value: float, step: int, time: float) -> dict[str, Any]:
    return {"name": name, "value": value, "trainingStep": step, "wallTimeSecs": time}


def mean_metrics(sessions: Sequence[Any]) -> list[dict[str, Any]]:
    by_name: dict[tuple[str, str], list[Any]] = {}
    for session in sessions:
        for metric in session["metricValues"]:
            by_name.setdefault((metric["name"]["group"], metric["name"]["tag"]), []).append(metric)
    return [
        _metric_value(
            found[0]["name"],
            sum(float(metric["value"]) for metric in found) / len(found),
            sum(metric["trainingStep"] for metric in found) // len(found),
            sum(float(metric["wallTimeSecs"]) for metric in found) / len(found),
        )
        for found in by_name.values()
    ]


def experiment_without_metrics(experiment: Any) -> Any:
    return experiment | {"metricInfos": []}


def groups_without_metrics(reply: Any) -> Any:
    none: dict[str, Any] = {"metricValues": []}
    groups = [
        group | none | {"sessions": [session | none for session in group["sessions"]]}
        for group in reply["sessionGroups"]
    ]
    return reply | {"sessionGroups": groups}
