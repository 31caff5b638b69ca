"""The conceptual graph of a Keras 2 or 3 model: a node for each layer, a scope for each model."""

import json
from collections.abc import Iterator
from typing import Any

from tfrepair._events.values import MalformedValue
from tfrepair._fixtures.graph_schema import DATA_TYPES, GraphDef

_DTYPE_NAMES = {"float16": "half", "float32": "float", "float64": "double"}


def graph_of_model(config: bytes) -> Any:
    graph = GraphDef()
    try:
        _add(graph, json.loads(config), "", [])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise MalformedValue("a Keras model's JSON does not describe layers") from None
    return graph


def _add(graph: Any, layer: Any, scope: str, inputs: list[str]) -> list[str]:
    """Add a layer or a model, and return the nodes that are its outputs."""
    config = layer.get("config") or {}
    if isinstance(config, list):  # early Sequential models
        config = {"layers": config}
    name = f"{scope}{config.get('name') or layer['class_name']}"
    if config.get("layers"):
        return _add_model(graph, config, f"{name}/", inputs)
    node = graph.node.add(name=name, input=inputs)
    node.attr["keras_class"].s = layer.get("class_name", "").encode()
    dtype = config.get("dtype")
    dtype = str(dtype.get("config", {}).get("name") if isinstance(dtype, dict) else dtype)
    if number := DATA_TYPES.get(f"DT_{_DTYPE_NAMES.get(dtype, dtype).upper()}"):
        node.attr["dtype"].type = number
    return [name]


def _add_model(graph: Any, config: Any, scope: str, inputs: list[str]) -> list[str]:
    outputs: dict[str, list[str]] = {}

    def nodes(references: Any) -> list[str]:
        found = [(outputs.get(name) or [scope + name], at) for name, at in _tensors(references)]
        return [names[min(at, len(names) - 1)] for names, at in found]

    entries = (name for name, _ in _tensors(config.get("input_layers")))
    fed = {name: [source] for name, source in zip(entries, inputs, strict=False)}
    previous = inputs
    for layer in config["layers"]:
        name = layer.get("name") or layer["config"].get("name")
        if "inbound_nodes" in layer:
            previous = nodes(layer["inbound_nodes"]) + fed.get(name, [])
        previous = outputs[name] = _add(graph, layer, scope, previous)
    return nodes(config.get("output_layers")) or previous


def _tensors(value: Any) -> Iterator[tuple[str, int]]:
    """Each `[layer, call, output, ...]` within a value, as the layer and the output."""
    match value:
        case [str(layer), int(), int(output), *arguments]:
            yield layer, output
            yield from _tensors(arguments)
        case list():
            for item in value:
                yield from _tensors(item)
        case dict():
            yield from _tensors(list(value.values()))
