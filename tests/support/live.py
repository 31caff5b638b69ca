"""TensorBoard's loaders as they run on a folder that changes, and jobs that are still writing."""

import time
from contextlib import contextmanager

from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer

from support import loaders
from support.logs import runs_under, scalar, write_file
from support.promises import points_in


def wait_for(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.03)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def steps(start, stop):
    return b"".join(scalar("loss", step) for step in range(start, stop))


def history_of(logdir):
    found = {name: points_in(folder) for name, folder in runs_under(logdir).items()}
    return {name: tags for name, tags in found.items() if tags}


@contextmanager
def python_loader(logdir, **settings):
    """What `tensorboard --load_fast=false` runs. Yields a function that reloads and reads it."""
    runs = plugin_event_multiplexer.EventMultiplexer(size_guidance={"tensors": 0}, **settings)
    provider = data_provider.MultiplexerDataProvider(runs, str(logdir))

    def reload():
        runs.AddRunsFromDirectory(str(logdir)).Reload()
        return _with_points(loaders.read_provider(provider))

    yield reload


def multifile_loader(logdir):
    """With `--reload_multifile=true`."""
    return python_loader(logdir, event_file_active_filter=lambda time: True)


@contextmanager
def rust_loader(logdir):
    """The server reloads without a pause. Two points of a probe run prove a whole cycle."""
    with loaders.rust_server(logdir, reload="0") as provider:
        probe, cycles = write_file(logdir / "probe"), []

        def reload():
            for _ in range(2):
                append(probe, scalar("cycle", len(cycles)))
                cycles.append((len(cycles), len(cycles)))
                wait_for(lambda: read().get("probe") == {"cycle": cycles}, "a load cycle")
            return {name: tags for name, tags in read().items() if name != "probe"}

        def read():
            return _with_points(loaders.read_provider(provider))

        yield reload


def _with_points(runs):
    found = {name: {t: p for t, p in tags.items() if p} for name, tags in runs.items()}
    return {name: tags for name, tags in found.items() if tags}
