"""Records of every kind of summary, built with TensorBoard's own functions."""

import json
import struct
import zlib

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import api_pb2, plugin_data_pb2
from tensorboard.util.tensor_util import make_tensor_proto

from support.logs import EPOCH, record


def tensor(plugin, tag, step, array, content=b"", description=""):
    event = Event(wall_time=EPOCH + step, step=step)
    value = event.summary.value.add(tag=tag, tensor=make_tensor_proto(array))
    value.metadata.plugin_data.plugin_name = plugin
    value.metadata.plugin_data.content = content
    value.metadata.summary_description = description
    return record(event)


def text(tag, step, strings):
    return tensor("text", tag, step, strings)


def images(tag, step, *encoded):
    return tensor("images", tag, step, [b"1", b"1", *encoded])


def histogram(tag, step, counts=(1, 2, 1)):
    """As TF1 writes it."""
    event = Event(wall_time=EPOCH + step, step=step)
    histo = event.summary.value.add(tag=tag).histo
    histo.min, histo.max, histo.num = 0, len(counts), sum(counts)
    histo.bucket_limit[:], histo.bucket[:] = range(1, len(counts) + 1), counts
    return record(event)


def keras_model(config):
    return tensor("graph_keras_model", "keras", 0, json.dumps(config), b"1")


def session(settings, group="", status=None):
    """The records that begin an hparams session and, with a status, end it."""
    start = plugin_data_pb2.HParamsPluginData()
    start.session_start_info.group_name = group
    for name, value in settings.items():
        field = {bool: "bool_value", str: "string_value"}.get(type(value), "number_value")
        setattr(start.session_start_info.hparams[name], field, value)
    parts = {"session_start_info": start}
    if status:
        end = {"status": api_pb2.Status.Value(status), "end_time_secs": 5}
        parts["session_end_info"] = plugin_data_pb2.HParamsPluginData(session_end_info=end)
    return b"".join(
        tensor("hparams", f"_hparams_/{name}", 0, np.float32(0), data.SerializeToString())
        for name, data in parts.items()
    )


def png(shade):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes([0, shade]))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, pixels, b"IEND")))


def custom_scalars_logs(logdir):
    """Two runs of a real writer, whose layouts overlap."""
    from tensorboardX import SummaryWriter

    lines = {"both": ["Multiline", ["loss/.*"]]}
    for run, charts in {
        "a": lines,
        "b": lines | {"band": ["Margin", ["mean", "low", "high"]]},
    }.items():
        with SummaryWriter(str(logdir / run)) as writer:
            writer.add_custom_scalars({"Training": charts})
            for step in range(4):
                for value, tag in enumerate(["loss/train", "loss/val", "low", "mean", "high"]):
                    writer.add_scalar(tag, value + 1 / (step + 1), step)
