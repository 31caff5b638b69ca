"""Reads exported tables back with other people's parsers, and builds values of any kind."""

import csv
import json

import numpy as np
import pyarrow.parquet
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_tensor_proto

from support.logs import EPOCH, record

FORMATS = ("csv", "jsonl", "parquet")
_WORDS = {"NaN": float("nan"), "Infinity": float("inf"), "-Infinity": float("-inf")}
_TEXT_COLUMNS = ("run", "tag", "text", "file", "label")


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


def _from_csv(name, cell):
    if name in _TEXT_COLUMNS:
        return cell.removeprefix("'") if cell.lstrip("'").lstrip()[:1] in "=+-@" else cell
    try:
        return json.loads(cell)
    except ValueError:
        return cell or None


def rows_in(path):
    """A dict for each row, without its empty cells."""
    if path.suffix == ".parquet":
        rows = pyarrow.parquet.read_table(path).to_pylist()
    elif path.suffix == ".jsonl":
        rows = [json.loads(line, parse_constant=_refuse) for line in path.read_bytes().splitlines()]
        for row in rows:
            row.update({k: _WORDS[v] for k, v in row.items() if v in _WORDS})
    else:
        with path.open(newline="", encoding="utf-8") as file:
            names, *lines = csv.reader(file)
        rows = [{n: _from_csv(n, c) for n, c in zip(names, line, strict=True)} for line in lines]
    return [{name: cell for name, cell in row.items() if cell is not None} for row in rows]


def same(found, expected):
    """Equal, with NaN equal to itself."""
    np.testing.assert_equal(found, expected)


def tensor(tag, step, items, plugin="scalars", content=b""):
    event = Event(wall_time=EPOCH + step, step=step)
    value = event.summary.value.add(tag=tag, tensor=make_tensor_proto(items))
    if plugin:
        value.metadata.plugin_data.plugin_name = plugin
        value.metadata.plugin_data.content = content
    return record(event)


def hparams(**settings):
    data = HParamsPluginData()
    for name, setting in settings.items():
        field = {bool: "bool_value", str: "string_value"}.get(type(setting), "number_value")
        setattr(data.session_start_info.hparams[name], field, setting)
    return tensor("_hparams_/session_start_info", 0, [], "hparams", data.SerializeToString())
