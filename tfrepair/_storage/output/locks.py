"""Keeps two commands, or a command and Ctrl-C, out of each other's way."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tfrepair._base.errors import TfrepairError


@contextmanager
def lock_folder(folder: str, busy_message: str, *, shared: bool = False) -> Iterator[None]:
    """Hold an advisory lock, which the kernel releases if we are killed."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TfrepairError(busy_message) from None
        except OSError:
            pass  # NFS and Lustre may be mounted without locks
        yield
    finally:
        os.close(descriptor)


@contextmanager
def no_interrupts() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until a short step that must not be left half done has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is not None]
    handlers = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
