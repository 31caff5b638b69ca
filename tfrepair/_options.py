"""The options that every reader of logs shares."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple, get_args

from tfrepair._errors import TfrepairError

Purge = Literal["auto", "start", "steps", "none"]
Rerun = Literal["split", "keep", "drop"]
PathLike = str | os.PathLike[str]


class Options(NamedTuple):
    purge: str = "auto"
    rerun: str = "split"
    runs: tuple[str, ...] = ()  # globs; none selects every run
    jobs: int = 1
    scheduler: str | None = None  # the address of a Dask cluster

    def selects(self, run: str) -> bool:
        return not self.runs or matches_any(run, self.runs)


def options(
    *,
    purge: str = "auto",
    rerun: str = "split",
    run: str | Iterable[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Options:
    """Check what a caller gave, and fill in the defaults."""
    if jobs is not None and jobs < 1:
        raise TfrepairError(f"jobs must be at least 1, not {jobs}")
    return Options(
        one_of("purge", purge, get_args(Purge)),
        one_of("rerun", rerun, get_args(Rerun)),
        as_tuple(run),
        jobs or available_cores(),
        scheduler,
    )


def one_of(name: str, given: str, allowed: Iterable[str]) -> str:
    """The allowed word that was given, in any letter case."""
    by_lower_case = {word.lower(): word for word in allowed}
    chosen = by_lower_case.get(str(given).strip().lower())
    if chosen is None:
        raise TfrepairError(
            f"{name} must be one of {', '.join(by_lower_case.values())}, not {given!r}"
        )
    return chosen


def as_tuple(globs: str | Iterable[str] | None) -> tuple[str, ...]:
    return (globs,) if isinstance(globs, str) else tuple(globs or ())


def matches_any(name: str, globs: Iterable[str]) -> bool:
    """A name also matches itself, since run names and tags often hold brackets."""
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
