"""How work reports its progress."""

from collections.abc import Callable
from threading import Lock

Progress = Callable[[int, int], None]
"""What callers pass: it takes the bytes done so far, and their total."""

Advance = Callable[[int], None]
"""What the stages call: it takes the bytes just done."""


def advancing(progress: Progress | None, total: int) -> Advance | None:
    if progress is None:
        return None
    lock, done = Lock(), 0

    def advance(size: int) -> None:
        nonlocal done
        with lock:
            done = min(done + size, total)
            progress(done, total)

    return advance
