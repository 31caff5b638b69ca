"""Chooses the store for a path."""

from tfrepair._storage.base import Store
from tfrepair._storage.local import LocalStore


def store_for(path: str) -> tuple[Store, str]:
    """The store that holds `path`, and its location there."""
    return LocalStore(), path
