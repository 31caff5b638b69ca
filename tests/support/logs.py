"""Builds and reads event files with TensorBoard's messages, and none of tfrepair's code."""

import struct
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from support.simulate import frame

EPOCH = 1_700_000_000


def upto(first, last):
    return list(range(first, last + 1))


def record(event):
    return frame(event.SerializeToString())


def version(time=EPOCH):
    return record(Event(wall_time=time, file_version="brain.Event:2"))


def start(step, time=EPOCH):
    return record(Event(wall_time=time, step=step, session_log=SessionLog(status=SessionLog.START)))


def scalar(tag, step, value=None, time=None):
    event = Event(wall_time=EPOCH + step if time is None else time, step=step)
    event.summary.value.add(tag=tag, simple_value=step if value is None else value)
    return record(event)


def tensor_scalar(tag, step, value=None, time=None, metadata=True):
    """As TF2 writes it; TF1 leaves the metadata off all but a tag's first value."""
    event = Event(wall_time=EPOCH + step if time is None else time, step=step)
    summary = event.summary.value.add(tag=tag)
    summary.tensor.dtype = 1
    summary.tensor.tensor_shape.SetInParent()
    summary.tensor.tensor_content = struct.pack("<f", step if value is None else value)
    if metadata:
        summary.metadata.plugin_data.plugin_name = "scalars"
    return record(event)


def image(tag, step, data, time=None):
    event = Event(wall_time=EPOCH + step if time is None else time, step=step)
    event.summary.value.add(tag=tag).image.encoded_image_string = data
    return record(event)


def write_file(folder, *records, name=f"events.out.tfevents.{EPOCH}.host"):
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(records))
    return path


def write_attempt(folder, steps, at, *, tags=("loss",), host="host", pid=None, purge_step=None):
    """One process that began `at` seconds in, and logged once a second. A value is its time."""
    records = [version(EPOCH + at + 0.5)]
    if purge_step is not None:
        records.append(start(purge_step, EPOCH + at + 0.5))
    for time, step in enumerate(steps, at + 1):
        records += [scalar(tag, step, time, EPOCH + time) for tag in tags]
    name = f"events.out.tfevents.{EPOCH + at}.{host}.{100 + at if pid is None else pid}.0"
    return write_file(folder, *records, name=name)


def records_in(data):
    """Split bytes that must be nothing but valid records."""
    at, found = 0, []
    while at < len(data):
        end = at + 16 + struct.unpack_from("<Q", data, at)[0]
        assert frame(data[at + 12 : end - 4]) == data[at:end]
        found.append(data[at:end])
        at = end
    return found


def event_files(run):
    return sorted(path for path in Path(run).glob("*tfevents*") if path.is_file())


def events_in(path):
    return [Event.FromString(found[12:-4]) for found in records_in(Path(path).read_bytes())]


def values_in(run):
    """`{tag: [(event, value)]}` of one run, in the order that loaders read it."""
    found = {}
    for path in event_files(run):
        for event in events_in(path):
            for value in event.summary.value:
                found.setdefault(value.tag or value.node_name, []).append((event, value))
    return found


def steps_in(run, tag="loss"):
    return [event.step for event, _ in values_in(run).get(tag, [])]


def runs_under(logdir):
    folders = {path.parent for path in Path(logdir).rglob("*tfevents*") if path.is_file()}
    return {folder.relative_to(logdir).as_posix(): folder for folder in sorted(folders)}
