"""Runs work that releases the GIL, such as scanning and copying, on several cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> Iterator[Result]:
    """Like `map`. Few results are held at once, and an interrupt waits only for those under way."""
    if threads < 2 or len(items) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Iterator[Item], threads: int) -> Generator[Item, None, None]:
    """The same items. Given two threads, the next is made while the caller deals with this one."""
    if threads < 2:
        yield from items
        return
    from concurrent.futures import ThreadPoolExecutor

    def take() -> list[Item]:
        return list(islice(items, 1))

    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(take)
        while taken := upcoming.result():
            upcoming = pool.submit(take)
            yield taken.pop()
