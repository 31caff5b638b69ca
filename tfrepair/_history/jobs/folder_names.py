"""What the name of a folder tells about the launch in it."""

import re
from collections.abc import Iterable
from functools import lru_cache

# What a framework or a batch script puts in a name to give each launch a folder of its own.
_SERIAL = re.compile(
    r"""
      [A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d                        # torch, Hugging Face
    | (?<!\d)(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d           # a date, perhaps with a time
      (?:[-_.T ]{0,2}\d\d[-_.:h]?\d\d(?:[-_.:m]?\d\d(?:\.\d+)?)?)?(?!\d)
    | ^\d\d[-_:]\d\d[-_:]\d\d$                                # Hydra's time, below its date
    | (?<![\d.])1\d{9}(?:\.\d+)?(?!\d)                        # seconds since 1970
    | (?i:version|launch|restart|requeue|resume|try)[-_]?\d+
    | (?i:slurm|job)[-_]?\d{4,} | ^\d{5,}$ | ^run_\d+$        # Slurm's job id; NeMo
    """,
    re.VERBOSE,
)
_MEMBER = re.compile(r"(?<![a-z])(seed|fold|trial|rank)[-_=]?(\d+)")
_SPLIT = re.compile(r"(?:train(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?|test|dev|metrics)")
_BLANK = "\0"


def is_serial(name: str) -> bool:
    return _SERIAL.search(name) is not None


def is_split(name: str) -> bool:
    """Whether Keras and its like give this name to one of the child runs of a launch."""
    return _SPLIT.fullmatch(name.lower()) is not None


def series_of(folder: str, hosts: Iterable[str]) -> str | None:
    """The path without its dates and serial numbers, or None if it has none."""
    series = "/".join(map(_blanked, folder.split("/")))
    for host in hosts if f"{_BLANK}_" in series else ():  # torch adds it to the date
        series = series.replace(f"{_BLANK}_{host}", _BLANK) if host else series
    return None if series == folder else series


@lru_cache(maxsize=256)  # the upper folders are the same for many
def _blanked(name: str) -> str:
    return _SERIAL.sub(_BLANK, name)


def members_in(folder: str) -> dict[str, str]:
    """Which member of a sweep the path says that it is, as in `{"seed": "3"}`."""
    return {word: number.lstrip("0") for word, number in _MEMBER.findall(folder.lower())}
