"""Folders in which one script began from scratch again. They stay apart, but may share a cost."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from operator import attrgetter

from tfrepair._history.jobs.launches import Launch, Outlined, launches_of
from tfrepair._history.jobs.outline import Outline
from tfrepair._storage.runs import Run


def relaunches(outlines: Iterable[tuple[Run, Outline | None]]) -> Iterator[list[Run]]:
    """Runs of one series of folders with the same first step and settings, the earliest first."""
    series: defaultdict[Hashable, list[Launch]] = defaultdict(list)
    launches = launches_of([Outlined(run, shape) for run, shape in outlines if shape])
    for launch in sorted(launches, key=attrgetter("began")):
        if launch.series and launch.leading:
            first = min(launch.curves[name].first for name in launch.leading)
            series[launch.series, first].append(launch)
    for members in series.values():
        # The members of an ordinary sweep all get as far, so their settings need not be read.
        if len({max(each.curves[name].high for name in each.leading) for each in members}) > 1:
            yield from _with_equal_settings(members)


def _with_equal_settings(launches: Iterable[Launch]) -> Iterator[list[Run]]:
    alike: defaultdict[Hashable, list[Run]] = defaultdict(list)
    for launch in filter(attrgetter("hparams"), launches):
        for part, (run, _) in launch.parts.items():
            alike[launch.settings, part].append(run)
    return (runs for runs in alike.values() if len(runs) > 1)
