"""What every repaired log must satisfy."""

from tensorboard.util import tensor_util

from support import loaders
from support.logs import event_files, events_in, runs_under, values_in

_SERVED = {"", "scalars", "histograms", "images", "audio", "text", "pr_curves"}


def points_in(run):
    """`{tag: [(step, value)]}` of the series that loaders serve, straight from the files."""
    found = {}
    for tag, values in values_in(run).items():
        first = values[0][1]
        plugin, form = first.metadata.plugin_data.plugin_name, first.WhichOneof("value")
        if form and plugin in _SERVED and (plugin or form != "tensor"):
            found[tag] = [(event.step, _number(value, plugin)) for event, value in values]
    return found


def _number(value, plugin):
    if value.HasField("simple_value"):
        return value.simple_value
    return tensor_util.make_ndarray(value.tensor).item() if plugin == "scalars" else None


def as_rust_shows(points):
    shown = []
    for point in points:
        while shown and shown[-1][0] >= point[0]:
            shown.pop()
        shown.append(point)
    return shown


def assert_loaders_show_everything(logdir):
    """All three loaders read exactly what the files hold, but for the Rust one's own purge."""
    written = {name: points_in(folder) for name, folder in runs_under(logdir).items()}
    for folder in runs_under(logdir).values():
        for path in event_files(folder):
            assert events_in(path)[0].file_version == "brain.Event:2", path
    for loader in loaders.LOADERS:
        loaded = loader(logdir)
        for run, tags in written.items():
            for tag, points in tags.items():
                expected = as_rust_shows(points) if loader is loaders.by_rust_server else points
                # Compared as text, because NaN does not equal itself.
                assert repr(loaded[run].get(tag)) == repr(expected), (loader.__name__, run, tag)
