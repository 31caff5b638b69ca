"""Chooses the store for a path."""

from tfrepair._storage import urls
from tfrepair._storage.base import Store
from tfrepair._storage.local import LocalStore


def store_for(path: str) -> tuple[Store, str]:
    """The store that holds `path`, and its location there, which holds no credentials."""
    url = urls.parse(path)
    if url is None:
        return LocalStore(), urls.local_path(path)
    from tfrepair._storage.remote import RemoteStore

    return RemoteStore(url), url.shown
