"""A run's graphs and profiles, and their protobuf text format."""

from collections.abc import Callable, Mapping
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from tfrepair._events.values import MalformedValue
from tfrepair._fixtures.graph_schema import GraphDef, MetaGraphDef, RunMetadata
from tfrepair._fixtures.keras import graph_of_model
from tfrepair._fixtures.sample import RunSample, Take

_RUN_GRAPH = "(graph)"  # stands in for a tag in messages


def _blob_of(value: Any) -> bytes:
    if not value.tensor.string_val:
        raise MalformedValue("a graph summary holds no string")
    return bytes(value.tensor.string_val[0])


# TF2 writes these as summaries. A tag's last value counts.
TAKES = {kind: Take(kind, 1, _blob_of) for kind in ("graphs", "run_metadata")}


def _parse(message: Any, data: bytes) -> Any:
    try:
        return message.FromString(data)
    except DecodeError:
        raise MalformedValue("a graph does not parse") from None


def attach(
    sample: RunSample, graph: bytes | None, meta_graph: bytes | None, profiles: Mapping[str, bytes]
) -> None:
    """Give the sample those of its graphs that parse, and count the others as skipped."""

    def parsed(tag: str, parse: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return parse(*arguments)
        except MalformedValue:
            sample.skipped[tag] += 1
            return None

    for kind in TAKES:
        for tag, points in sample.series.pop(kind, {}).items():
            for blob in points["value"]:
                plugin = sample.about[tag].plugin
                if plugin == "graphs":
                    graph = blob if graph is None else graph
                elif plugin == "graph_keras_model":
                    if model := parsed(tag, graph_of_model, blob):
                        sample.models[tag] = model.SerializeToString()
                elif parsed(tag, _parse, RunMetadata, blob) is not None:
                    if plugin != "graph_tagged_run_metadata":
                        sample.traces[tag] = blob
                    if kind == "run_metadata":
                        sample.profiles[tag] = blob
    for tag, blob in profiles.items():
        if parsed(tag, _parse, RunMetadata, blob) is not None:
            sample.profiles[tag] = blob
    sample.has_meta_graph = meta_graph is not None
    if graph is not None and parsed(_RUN_GRAPH, _parse, GraphDef, graph) is not None:
        sample.graph = graph
    elif meta_graph is not None:
        meta = parsed(_RUN_GRAPH, _parse, MetaGraphDef, meta_graph)
        if meta and meta.graph_def and parsed(_RUN_GRAPH, _parse, GraphDef, meta.graph_def):
            sample.graph = meta.graph_def


def _as_text(message: Any) -> bytes:
    # Unlike str(), this sorts maps, so the same graph gives the same bytes.
    return text_format.MessageToString(message, as_utf8=False).encode()


def graph_text(graph: bytes) -> bytes:
    return _as_text(GraphDef.FromString(graph))


def profile_text(run_metadata: bytes) -> bytes:
    return _as_text(RunMetadata.FromString(run_metadata))


def trace_text(run_metadata: bytes) -> bytes:
    """The functions that a trace ran, as one graph. Several get a name scope each."""
    parts = [f.pre_optimization_graph for f in RunMetadata.FromString(run_metadata).function_graphs]
    if len(parts) == 1:
        return _as_text(parts[0])
    whole = GraphDef()
    for number, part in enumerate(parts, 1):
        _rename(part, f"graph_{number}")
        whole.MergeFrom(part)
    return _as_text(whole)


def _rename(graph: Any, scope: str) -> None:
    for node in graph.node:
        node.name = f"{scope}/{node.name}"
        # The mark of a control input stays in front.
        node.input[:] = [f"{'^' * n.startswith('^')}{scope}/{n.lstrip('^')}" for n in node.input]
        if node.op.endswith("PartitionedCall") and "f" in node.attr:
            node.attr["f"].func.name = f"{scope}_{node.attr['f'].func.name}"
    for function in graph.library.function:
        function.signature.name = f"{scope}_{function.signature.name}"
    for gradient in graph.library.gradient:
        gradient.function_name = f"{scope}_{gradient.function_name}"
        gradient.gradient_func = f"{scope}_{gradient.gradient_func}"
