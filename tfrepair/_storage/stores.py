"""Chooses the store for a path."""

import posixpath

from tfrepair._base.errors import TfrepairError
from tfrepair._storage import urls
from tfrepair._storage.base import Store
from tfrepair._storage.local import LocalStore

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")


def store_for(path: str) -> tuple[Store, str]:
    """The store that holds `path`, and its location there, which holds no credentials."""
    url = urls.parse(path)
    inside = url if url and url.is_in_archive else None
    store, location = _plain_store_for(inside.container[2:] if inside else path)
    if not inside and not _is_archive(store, location):
        return store, location
    from tfrepair._storage.archive import ArchiveStore

    archive = ArchiveStore(store, location, urls.shown(path))
    folder = posixpath.normpath(inside.body.strip("/")) if inside else "."
    return archive, archive.join(location, folder)


def _plain_store_for(path: str) -> tuple[Store, str]:
    url = urls.parse(path)
    if url is None:
        return LocalStore(), urls.local_path(path)
    from tfrepair._storage.remote import RemoteStore

    return RemoteStore(url), url.shown


def _is_archive(store: Store, location: str) -> bool:
    try:
        return location.lower().endswith(_ARCHIVES) and not store.is_folder(location)
    except TfrepairError:
        return False  # whoever asks this store next is told why
