"""Logs behind an fsspec URL."""

import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from tfrepair._base.errors import TfrepairError
from tfrepair._storage.base import OWN_PREFIX, Entry, Folder, StoredFile, relative
from tfrepair._storage.client import Client, MissingError, UnsupportedError
from tfrepair._storage.ranges import RangeReader
from tfrepair._storage.urls import Url

Details = dict[str, Any]
Wanted = Callable[[str, str], bool]

_VERSION_FIELDS = ("ETag", "generation", "etag", "mtime", "last_modified", "modify", "created")


class RemoteStore:
    """An object grows by being replaced, so reads do not insist on the version that was listed."""

    def __init__(self, url: Url) -> None:
        self._client = Client(url)
        self._listing = os.urandom(8)  # keeps the ranges of this command apart from older ones
        self._true_locations: dict[str, str] = {}  # of keys that hold `//`

    def join(self, location: str, name: str) -> str:
        body = self._client.body_of(location).rstrip("/")
        joined = f"{body}/{name}" if body else name
        return location if name == "." else self._client.location_of(joined)

    def split(self, location: str) -> tuple[str, str]:
        folder, name = posixpath.split(self._client.body_of(location))
        return self._client.location_of(folder), name

    def is_folder(self, location: str) -> bool:
        details = self._details(location)
        if details["type"] == "directory" or details.get("mimetype") == "text/html":
            return True
        # Some tools mark a folder with an empty object of the same name.
        return not details.get("size") and self._client.is_flat and bool(self.sizes_under(location))

    def entry(self, location: str) -> Entry:
        name = self.split(location)[1]
        try:
            return _entry(name, self._details(location))
        except MissingError:
            return Entry(name, size=1)  # opening it fails in the same way

    def walk(self, location: str, wanted: Wanted, recurse: bool = True) -> Iterator[Folder]:
        if recurse and self._client.is_flat:
            yield from self._walk_keys(location, wanted)
            return
        pending = ["."]
        while pending:
            name = pending.pop()
            try:
                found = self._children(self.join(location, name))
                entries = [
                    _entry(base, details)
                    if details.get("size") is not None and details["type"] == "file"
                    else self.entry(self.join(location, relative(name, base)))
                    for base, details in found.items()
                    if details["type"] != "directory" and wanted(name, base)
                ]
            except TfrepairError as error:
                yield Folder(name, (), failure=str(error))
                continue
            yield Folder(name, entries)
            folders = (base for base, details in found.items() if details["type"] == "directory")
            if recurse:
                pending += reversed([relative(name, f) for f in folders if OWN_PREFIX not in f])

    def open(self, file: StoredFile) -> RangeReader:
        location = self._true_locations.get(file.location, file.location)
        key = self._listing, location, file.identity
        return RangeReader(location, file.size, key, partial(self.read, location))

    def sizes_under(self, location: str) -> dict[str, int]:
        """Every file at any depth, our own too. A listing that fails is an error, not empty."""
        if self._client.is_flat:
            return {name: details["size"] for name, details in self._keys(location).items()}
        sizes: dict[str, int] = {}
        with suppress(MissingError):
            for base, details in self._children(location).items():
                if details["type"] == "directory":
                    below = self.sizes_under(self.join(location, base))
                    sizes.update((f"{base}/{name}", size) for name, size in below.items())
                else:
                    sizes[base] = details.get("size") or 0
        return sizes

    def read(self, location: str, start: int, end: int) -> bytes:
        """Bytes as they are now, with nothing read ahead or kept."""
        if start >= end:
            return b""
        return bytes(
            self._client.call(location, lambda fs, at: fs.cat_file(at, start=start, end=end))
        )

    def upload(self, local: str, location: str) -> None:
        self._make_parent(location)
        self._client.call(location, lambda fs, path: fs.put_file(local, path))

    def move(self, source: str, target: str) -> None:
        self._make_parent(target)
        origin = self._client.path_of(source)
        try:
            self._client.call(target, lambda fs, path: fs.cp_file(origin, path))
        except UnsupportedError:  # SFTP and FTP cannot copy, but can rename
            self._client.call(target, lambda fs, path: fs.mv(origin, path))
        self.remove(source)

    def remove(self, location: str) -> None:
        # Not `rm`: it takes names for globs, and s3fs hides which keys it failed to delete.
        with suppress(MissingError):
            self._client.call(location, lambda fs, path: fs.rm_file(path))

    def remove_if_empty(self, location: str) -> None:
        if not self._client.is_flat:
            with suppress(TfrepairError):
                if not self._children(location):
                    self._client.call(location, lambda fs, path: fs.rmdir(path))

    def _make_parent(self, location: str) -> None:
        if not self._client.is_flat:  # where this would create the bucket
            folder = self.split(location)[0]
            self._client.call(folder, lambda fs, path: fs.makedirs(path, exist_ok=True))

    def _details(self, location: str) -> Details:
        return dict(self._client.call(location, lambda fs, path: fs.info(path)))

    def _children(self, location: str) -> dict[str, Details]:
        own = self._client.path_of(location).strip("/")
        found: list[Details] = self._client.call(location, lambda fs, at: fs.ls(at, detail=True))
        paths = ((details["name"].strip("/"), details) for details in found)
        inside = {
            posixpath.basename(path): details
            for path, details in paths
            if path and posixpath.dirname(path) == own
        }
        return {name: inside[name] for name in sorted(inside) if name not in (".", "..")}

    def _keys(self, location: str) -> dict[str, Details]:
        """One paged listing. Other file systems' `find` skips the folders that it fails to list."""
        prefix = self._client.path_of(location).rstrip("/") + "/"
        found = self._client.call(location, lambda fs, path: fs.find(path, detail=True))
        return {
            key.removeprefix(prefix): details
            for key, details in found.items()
            if key.startswith(prefix) and not key.endswith("/") and details["type"] == "file"
        }

    def _walk_keys(self, location: str, wanted: Wanted) -> Iterator[Folder]:
        try:
            keys = self._keys(location)
        except TfrepairError as error:
            yield Folder(".", (), failure=str(error))
            return
        folders: dict[tuple[str, ...], list[Entry]] = {(): []}
        for key, details in keys.items():
            *parts, base = (part for part in key.split("/") if part)
            folder = "/".join(parts) or "."
            if OWN_PREFIX in folder:
                continue
            for depth in range(len(parts)):
                folders.setdefault(tuple(parts[: depth + 1]), [])
            if not wanted(folder, base):
                continue
            name = relative(folder, base)
            if {".", ".."} & {*parts} or (name != key and name in keys):
                entry = Entry(base, problem=f"an object with the ambiguous key {key!r}")
                folders[()].append(entry)
                continue
            if name != key:
                self._true_locations[self.join(location, name)] = self.join(location, key)
            folders[tuple(parts)].append(_entry(base, details))
        for place, entries in sorted(folders.items(), key=lambda item: item[0]):
            yield Folder("/".join(place) or ".", sorted(entries, key=lambda entry: entry.name))


def _entry(name: str, details: Details) -> Entry:
    if details["type"] == "directory":
        return Entry(name, problem="a folder")
    if details.get("size") is None:
        return Entry(name, problem="of a size that its server does not tell")
    version = next((details[field] for field in _VERSION_FIELDS if details.get(field)), "")
    return Entry(name, details["size"], str(version))
