"""The lines of Kaldi's nnet3 and chain logs that hold numbers, and the tags that they get."""

import re
import statistics
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from typing import NamedTuple

from tfrepair._base.words import quoted

DURATION = "duration/seconds"
DIFFERENCE = "parameter_difference/"
Found = Iterator[tuple[str, float | str]]

_COMPONENT = re.compile(r"component name=(\S+) type=(\w+)")
_FIELD = re.compile(
    r"[ ,](?:(\w+)=\{|(value-avg|deriv-avg|oderiv-rms)=|clipped-proportion=([^,\s]*))"
)
_MOMENTS = re.compile(r"mean=([^,]*), stddev=([^\])]*)\)?$")
_DIFFERENCES = re.compile(r"(Relative p|P)arameter differences per layer are\s*(?:\[(.*)\])?")
_OBJECTIVE = re.compile(r"Overall (\S+) for '(.+?)' is (\S+) .*per frame")
_ACCOUNTING = re.compile(r"# Accounting: time=(\d{1,9}) thread")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d)(?: ([AP]M))?")


class MalformedError(ValueError):
    """A line begins as one of Kaldi's, but does not go on as one."""


class Started(NamedTuple):
    zone: str  # as `date` abbreviates it, which does not tell its offset
    seconds: float


class Pattern(NamedTuple):
    marker: str  # only lines that hold this are read
    read: Callable[[str], Found]


def objective_tag(key: str, output: str, split: str) -> str:
    return f"{key}/{output}/{split}"


def patterns_for(kind: str) -> tuple[Pattern, ...]:
    """`kind` is the start of a log's name."""
    if kind == "train":
        return (Pattern("# Accounting: time", _duration),)
    if kind == "progress":
        return (
            Pattern("component name=", _component),
            Pattern("arameter differences per layer", _differences),
        )
    split = kind.removeprefix("compute_prob_")
    return (Pattern("PrintTotalStats", lambda line: _objective(line, split)),)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise MalformedError(f"{quoted(text)} is no number") from None


def _duration(line: str) -> Found:
    if not (match := _ACCOUNTING.search(line)):
        raise MalformedError("its time is no number of seconds")
    yield DURATION, float(match[1])


def _objective(line: str, split: str) -> Found:
    if match := _OBJECTIVE.search(line):
        yield objective_tag(match[1], match[2], split), _number(match[3])
    elif re.search(r"Overall \S+ for ", line):
        raise MalformedError("it does not read \"Overall KEY for 'OUTPUT' is X per frame\"")


def _differences(line: str) -> Found:
    match = _DIFFERENCES.search(line)
    if not match or match[2] is None:
        raise MalformedError("its list of differences is not closed")
    prefix = DIFFERENCE if match[1] == "P" else f"relative_{DIFFERENCE}"
    for index, item in enumerate(match[2].split()):
        name, _, value = item.rpartition(":")
        yield f"{prefix}{name or index}", _number(value)  # early versions name no layers


def _component(line: str) -> Found:
    if "-avg=" not in line and "clipped-proportion=" not in line:
        return
    if not (head := _COMPONENT.search(line)):
        raise MalformedError("its component has no name and type")
    part = name = head[1]
    yield f"component_type/{name}", head[2].removesuffix("Component")
    for field in _FIELD.finditer(line, head.end()):
        gate, statistic, clipped = field.groups()
        if gate:  # an LstmNonlinearityComponent has five
            part = f"{name}/{gate}"
        elif statistic:
            mean, deviation = _moments(line, field.end(), statistic)
            tag = f"{statistic.replace('-', '_')}/{part}"
            yield f"{tag}/mean", mean
            yield f"{tag}/stddev", deviation
        else:
            proportion = _number(clipped)
            if proportion > 1 or proportion < 0:
                raise MalformedError(f"its clipped proportion, {clipped}, is not between 0 and 1")
            yield f"clipped_proportion/{name}", proportion


def _moments(line: str, start: int, statistic: str) -> tuple[float, float]:
    end = line.find("]", start)
    if end < 0 or line[start] != "[":
        raise MalformedError(f"its {statistic} is not closed")
    if match := _MOMENTS.search(line, start, end):
        return _number(match[1]), _number(match[2])
    # A vector of under ten items is listed in full, with no summary.
    items = [_number(item) for item in line[start + 1 : end].split()]
    if not items:
        raise MalformedError(f"its {statistic} is empty")
    mean = sum(items) / len(items)
    return mean, statistics.fmean((item - mean) * (item - mean) for item in items) ** 0.5


def started_at(text: str) -> Started | None:
    """When a job began, if its log has the date in English, in any of `date`'s orders."""
    start = text.find("# Started at ")
    line = text[start : start + 100].partition("\n")[0] if start >= 0 else ""
    if not (clock := _CLOCK.search(line)):
        return None
    words = line.replace(clock[0], " ").split()[3:]
    hour = int(clock[1]) % 12 + 12 * (clock[4] == "PM") if clock[4] else int(clock[1])
    try:
        (month,) = (_MONTHS.index(word) + 1 for word in words if word in _MONTHS)
        day, year = sorted(int(word) for word in words if word.isdigit())
        when = datetime(year, month, day, hour, int(clock[2]), int(clock[3]), tzinfo=timezone.utc)
    except (ValueError, OverflowError):
        return None
    zone = "".join(word for word in words if word.isupper() or word[0] in "+-")
    return Started(zone, when.timestamp())
