"""Our graph schema and conversions against TensorBoard's."""

import json

import pytest
from support import ids
from support import summaries as make
from support.backend import parsed
from support.logs import EPOCH, record, version, write_file
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.plugins.graph import graph_util, keras_util

from tfrepair import write_fixtures
from tfrepair._commands.backend.fixtures import graphs
from tfrepair._commands.backend.fixtures.keras import graph_of_model
from tfrepair._format import graph_schema


def test_every_field_of_the_schema_is_tensorflows():
    pending, seen = [(graph_schema.RunMetadata.DESCRIPTOR, RunMetadata.DESCRIPTOR)], set()
    while pending:
        ours, theirs = pending.pop()
        if ours.full_name not in seen:
            seen.add(ours.full_name)
            for number in {*ours.fields_by_number} & {*theirs.fields_by_number}:
                mine, other = ours.fields_by_number[number], theirs.fields_by_number[number]
                assert (mine.name, mine.type) == (other.name, other.type)
                if mine.message_type:
                    pending.append((mine.message_type, other.message_type))
                for value in other.enum_type.values if mine.enum_type else ():
                    assert (
                        mine.enum_type.values_by_name.get(value.name, value).number == value.number
                    )
    assert len(seen) > 40


def test_the_functions_of_a_trace_are_merged():
    graph = GraphDef(node=[{"name": "a"}, {"name": "b", "op": "PartitionedCall", "input": ["a"]}])
    graph.node[1].attr["f"].func.name = graph.library.function.add().signature.name = "f"
    trace = RunMetadata(function_graphs=[{"pre_optimization_graph": graph}] * 2)
    text = graphs.trace_text(trace.SerializeToString())
    assert parsed(".pbtxt", text) == graph_util.merge_graph_defs([graph, graph])


def layer(name, kind="Dense", inbound=None, **config):
    described = {"class_name": kind, "config": {"name": name, "dtype": "float32", **config}}
    return described if inbound is None else described | {"name": name, "inbound_nodes": inbound}


def keras_2(*names):
    return [[[name, 0, 0, {}] for name in names]]


def keras_3(*names):
    return [{"args": [[{"config": {"keras_history": [name, 0, 0]}} for name in names]]}]


def model(calls):
    inner = layer("inner", "Sequential", calls("x"), layers=[layer("a"), layer("b")])
    layers = [layer("x", "InputLayer", []), inner, layer("sum", "Add", calls("x", "inner"))]
    ends = {"input_layers": [["x", 0, 0]], "output_layers": [["sum", 0, 0]]}
    return layer("m", "Functional", layers=layers, **ends)


@pytest.mark.parametrize("calls", [keras_2, keras_3])
def test_a_keras_model_has_its_layers_and_edges(calls):
    graph = graph_of_model(json.dumps(model(calls)).encode())
    expected = keras_util.keras_model_to_graph_def(model(keras_3))
    assert GraphDef.FromString(graph.SerializeToString()) == expected
    assert list(expected.node[-1].input) == ["m/x", "m/inner/b"]


def test_a_meta_graph_stands_in_for_a_graph_that_does_not_parse(tmp_path):
    graph = GraphDef(node=[{"name": "a"}])
    meta = Event(wall_time=EPOCH, meta_graph_def=MetaGraphDef(graph_def=graph).SerializeToString())
    cut = Event(wall_time=EPOCH, graph_def=graph.SerializeToString()[:-1])
    write_file(tmp_path / "logs", version(), record(meta), record(cut), make.keras_model([1]))
    report = write_fixtures(tmp_path / "logs", tmp_path / "out", layout="legacy")
    assert ids(report) == ["malformed-value"] * 2
    assert parsed(".pbtxt", (tmp_path / "out" / "graph_run_..pbtxt").read_bytes()) == graph
    assert json.loads((tmp_path / "out" / "runs.json").read_text())["."]["meta_graph"]
