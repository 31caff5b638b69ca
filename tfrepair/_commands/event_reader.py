"""`EventReader`: one file's events as they were written, in the form that `tboard` gives them."""

import os
from collections.abc import Iterator
from typing import Any

from tfrepair._base.errors import ArgumentError, DamageError, TfrepairError
from tfrepair._base.options import PathLike
from tfrepair._format.batch import Gap
from tfrepair._format.foreign import foreign_format
from tfrepair._format.hparams import hparams_data_of, setting_of
from tfrepair._format.kinds import spell
from tfrepair._format.scanner import payload_at
from tfrepair._format.schema import Event
from tfrepair._format.tensors import STRING
from tfrepair._format.values import MalformedValue, array_of, text_of
from tfrepair._history import describe, read_batches
from tfrepair._storage.base import StoredFile
from tfrepair._storage.stores import store_for
from tfrepair._storage.urls import shown

_HEAD = 4096  # enough to tell what kind of file it is


class EventReader:
    """Iterates one event file as dicts. Nothing is purged, and each iteration starts afresh.

    Bytes that are no valid record raise DamageError once the events before them have been given.
    That includes an unfinished last record. With `skip_damage`, reading goes on after them.
    """

    def __init__(self, filename: PathLike, *, skip_damage: bool = False) -> None:
        self._filename, self._skip_damage = os.fspath(filename), skip_damage
        try:
            self._file()
        except TfrepairError as error:  # `tboard` raises ValueError
            raise ArgumentError(str(error)) from None

    def _file(self) -> StoredFile:
        name = shown(self._filename)
        store, location = store_for(self._filename)
        if store.is_folder(location):
            raise TfrepairError(
                f"{name}: it is a folder or an archive; give one event file, or use read()"
            )
        entry = store.entry(location)
        if entry.problem:
            raise TfrepairError(f"{name}: it is {entry.problem}, not an event file")
        return StoredFile.of(store, location, entry.name, entry, name)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        file = self._file()
        plugins: dict[str, str] = {}
        for at, batch, view in read_batches(file, rows=True):
            data = bytes(view)
            gap = None if self._skip_damage else next(batch.gaps(), None)
            for offset in dict.fromkeys(batch.rows().offset):
                if gap and offset > gap.offset:
                    break
                yield _as_dict(Event.FromString(payload_at(data, offset)), plugins)
            if gap:
                raise _damage(file, gap._replace(offset=at + gap.offset))


def _damage(file: StoredFile, gap: Gap) -> DamageError:
    if not gap.offset and (other := foreign_format(file.read(0, min(file.size, _HEAD)), True)):
        return DamageError(f"{file.path}: it is {other}, not an event file")
    cause = describe(file, gap)[1].rpartition(";")[0]
    return DamageError(
        f"{file.path}: at byte {gap.offset:,}, {cause}; pass skip_damage=True to read past that"
    )


def _as_dict(event: Any, plugins: dict[str, str]) -> dict[str, Any]:
    kind = event.WhichOneof("what")
    found = {
        "wall_time": event.wall_time,
        "step": event.step,
        "source_metadata": (
            event.source_metadata.writer if event.HasField("source_metadata") else None
        ),
        "kind": kind,
    }
    if kind in ("file_version", "graph_def", "meta_graph_def"):
        found[kind] = getattr(event, kind)
    elif kind not in ("summary", None):
        found |= _fields_of(getattr(event, kind))
    found["what"] = [_entry_of(value, plugins) for value in event.summary.value]
    return found


def _entry_of(value: Any, plugins: dict[str, str]) -> dict[str, Any]:
    tag = spell(value.tag)
    if value.HasField("metadata"):  # TF1 writes it with a tag's first value only
        plugins[tag] = value.metadata.plugin_data.plugin_name
    return {"tag": tag, "node_name": value.node_name, "value": _decoded(value, plugins.get(tag))}


def _decoded(value: Any, plugin: str | None) -> Any:
    form = value.WhichOneof("value")
    try:
        if plugin == "hparams" and value.HasField("metadata"):
            data = hparams_data_of(value)
            if part := data.WhichOneof("data"):
                return _fields_of(getattr(data, part))
        if form == "tensor":
            is_text = plugin == "text" and value.tensor.dtype == STRING
            return (text_of(value) if is_text else array_of(value.tensor)).tolist()
    except MalformedValue:
        pass  # its fields are given as they are
    return _plain(getattr(value, form)) if form else None


def _fields_of(message: Any) -> dict[str, Any]:
    return {
        field.name: _plain(getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
        if not field.containing_oneof or message.HasField(field.name)
    }


def _plain(item: Any) -> Any:
    """A protobuf value as Python's own types."""
    if isinstance(item, float | int | str | bytes):
        return item
    if hasattr(item, "DESCRIPTOR"):
        return setting_of(item) if item.DESCRIPTOR.name == "Setting" else _fields_of(item)
    if hasattr(item, "keys"):
        return {key: _plain(item[key]) for key in sorted(item)}
    return [_plain(member) for member in item]
