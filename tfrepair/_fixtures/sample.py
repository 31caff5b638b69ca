"""What is kept of a run, and the recipe that says what to keep."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NUMBERS = np.dtype([("wall_time", "f8"), ("step", "i8"), ("value", "f8")])
OBJECTS = np.dtype([("wall_time", "f8"), ("step", "i8"), ("value", "O")])
Series = NDArray[np.void]  # of NUMBERS or OBJECTS


class Take(NamedTuple):
    """How one kind of series is made from the log's values."""

    source: str  # the kind of those values
    cap: int
    decode: Callable[[Any], Any] | None = None  # takes a `Summary.Value`; None for numbers
    keep_last: bool = True


Recipe = Mapping[str, Take]


class About(NamedTuple):
    """A tag's first metadata."""

    display_name: str = ""
    description: str = ""
    plugin: str = ""
    content: bytes = b""


@dataclass
class RunSample:
    name: str
    first_time: float | None = None  # of the first event
    start_time: float = float("inf")  # of the earliest
    series: defaultdict[str, dict[str, Series]] = field(default_factory=lambda: defaultdict(dict))
    about: dict[str, About] = field(default_factory=dict)
    graph: bytes | None = None
    has_meta_graph: bool = False
    # By tag: RunMetadata with timings, RunMetadata with graphs, and Keras models as GraphDefs.
    profiles: dict[str, bytes] = field(default_factory=dict)
    traces: dict[str, bytes] = field(default_factory=dict)
    models: dict[str, bytes] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)  # malformed values, by tag
