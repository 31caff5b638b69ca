"""Reads objects in large ranges, and keeps the latest, since each request costs time and money."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

from tfrepair._base.errors import TfrepairError

WINDOW = (16 << 20) + (256 << 10)  # one of the scanner's stripes, and the record that runs past it
_CAPACITY = 4 * WINDOW
_MAX_WINDOWS = 256

_lock = threading.Lock()
_windows: OrderedDict[tuple[Hashable, int], bytes] = OrderedDict()  # by object and start


class RangeReader:
    """`key` tells this object, as it was listed, from all others. `fetch` takes a start and end."""

    def __init__(
        self, location: str, size: int, key: Hashable, fetch: Callable[[int, int], bytes]
    ) -> None:
        self._location, self._size, self._key, self._fetch = location, size, key, fetch
        self._start, self._data = 0, b""

    def read(self, start: int, size: int) -> bytes:
        return bytes(self._view(start, size))

    def read_into(self, buffer: bytearray, start: int, size: int) -> None:
        memoryview(buffer)[:size] = self._view(start, size)

    def fileno(self) -> None:
        return None

    def close(self) -> None:
        self._data = b""

    def _view(self, start: int, size: int) -> memoryview:
        if size and not self._start <= start <= self._start + len(self._data) - size:
            self._start, self._data = _kept(self._key, start, size) or self._load(start, size)
        return memoryview(self._data)[start - self._start :][:size]

    def _load(self, start: int, size: int) -> tuple[int, bytes]:
        end = max(start + size, min(start + WINDOW, self._size))
        data = self._fetch(start, end)
        if len(data) > end - start:  # a web server that ignores ranges
            start = 0
        if start + len(data) < end:
            raise TfrepairError(f"{self._location}: it shrank while being read; try again")
        with _lock:
            _windows[self._key, start] = data
            while len(_windows) > _MAX_WINDOWS or sum(map(len, _windows.values())) > _CAPACITY:
                _windows.popitem(last=False)
        return start, data


def _kept(key: Hashable, start: int, size: int) -> tuple[int, bytes] | None:
    with _lock:
        for (other, begin), data in _windows.items():
            if other == key and begin <= start <= begin + len(data) - size:
                _windows.move_to_end((key, begin))
                return begin, data
    return None
