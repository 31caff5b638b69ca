"""TensorBoard's three loaders, unsampled and with purging on.

Each returns `{run: {tag: [(step, value)]}}`. A value that is not a scalar is None.
"""

import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import grpc
import tensorboard_data_server
from tensorboard import context
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.data import grpc_provider
from tensorboard.util import tensor_util

from support.logs import runs_under

_TENSOR_PLUGINS = ("histograms", "text", "pr_curves", "hparams")
_BLOB_PLUGINS = ("images", "audio")


def _scalar_of(loader, tag, tensor):
    try:
        is_scalar = loader.SummaryMetadata(tag).plugin_data.plugin_name == "scalars"
    except KeyError:
        is_scalar = False
    return tensor_util.make_ndarray(tensor).item() if is_scalar else None


def _tensors(loader):
    return {
        tag: [(e.step, _scalar_of(loader, tag, e.tensor_proto)) for e in loader.Tensors(tag)]
        for tag in loader.Tags()["tensors"]
    }


def by_event_accumulator(logdir):
    runs = {}
    for name, folder in runs_under(logdir).items():
        sizes = event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE
        loader = event_accumulator.EventAccumulator(str(folder), sizes).Reload()
        tags, runs[name] = loader.Tags(), _tensors(loader)
        for tag in tags["scalars"]:
            runs[name][tag] = [(event.step, event.value) for event in loader.Scalars(tag)]
        for kind in ("histograms", "images", "audio"):
            for tag in tags[kind]:
                runs[name][tag] = [(e.step, None) for e in getattr(loader, kind.title())(tag)]
    return runs


def by_plugin_accumulator(logdir):
    return {
        name: _tensors(
            plugin_event_accumulator.EventAccumulator(str(path), {"tensors": 0}).Reload()
        )
        for name, path in runs_under(logdir).items()
    }


@contextmanager
def rust_server(logdir, reload="once"):
    """A data provider for the Rust server, once that has loaded `logdir`."""
    samples = ",".join(f"{name}=all" for name in ("scalars", *_TENSOR_PLUGINS, *_BLOB_PLUGINS))
    with tempfile.TemporaryDirectory() as scratch:
        port, log = Path(scratch, "port"), Path(scratch, "log")
        command = [tensorboard_data_server.server_binary(), "--logdir", str(logdir), "--checksum"]
        command += ["--host", "127.0.0.1", "--port", "0", "--port-file", str(port), "-v"]
        command += ["--reload", reload, "--samples-per-plugin", samples, "--die-after-stdin"]
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stderr, stderr=stderr
            ) as server,
        ):
            deadline = time.monotonic() + 120
            while "Finished load cycle" not in log.read_text(errors="replace") or not (
                port.exists() and port.read_text().endswith("\n")
            ):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.01)
            address = f"127.0.0.1:{port.read_text().strip()}"
            options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
            with grpc.insecure_channel(address, options) as channel:
                yield grpc_provider.GrpcDataProvider(address, grpc_provider.make_stub(channel))


def read_provider(provider):
    runs = defaultdict(dict)
    readers = [("scalars", provider.read_scalars)]
    readers += [(plugin, provider.read_tensors) for plugin in _TENSOR_PLUGINS]
    readers += [(plugin, provider.read_blob_sequences) for plugin in _BLOB_PLUGINS]
    for plugin, read in readers:
        found = read(
            context.RequestContext(), experiment_id="", plugin_name=plugin, downsample=10**9
        )
        for run, tags in found.items():
            for tag, points in tags.items():
                runs[run][tag] = [
                    (p.step, p.value if plugin == "scalars" else None) for p in points
                ]
    return runs


def by_rust_server(logdir):
    with rust_server(logdir) as provider:
        return read_provider(provider)


LOADERS = (by_event_accumulator, by_plugin_accumulator, by_rust_server)
