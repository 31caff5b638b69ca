"""Finds sibling runs that are one job: each begins mid-way along the curves of one before it.

Lightning opens `version_N+1` when it resumes, and Hugging Face a new dated folder. The members of
a sweep all begin at one step, and a train and a validation run are written at the same time.
"""

import posixpath
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tfrepair._base.report import Finding, RunReport, finding
from tfrepair._base.words import counted, quoted
from tfrepair._format.batch import Tallies
from tfrepair._format.file_names import is_event_file
from tfrepair._format.kinds import spell
from tfrepair._history.restarts.attempts import interval_of
from tfrepair._storage.places import run_location
from tfrepair._storage.runs import SPLIT_OFF

Outline = dict[bytes, tuple[int, int, int, float, float]]
"""A run's main curves, as the fields of `_Curve`. Plain tuples cost least to send from a worker."""

_MAX_CURVES = 3
_RIVALS = 32  # how many earlier siblings a run is tried against
_FLUSH_SECONDS = 120  # what a killed writer may have held back
# Names that a framework gives each launch: Lightning's, torch's and Hugging Face's, and dates.
_SERIAL = r"version_\d+|[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d.*|\d{4}[\d_.:T -]{6,}"


class _Curve(NamedTuple):
    low: int
    high: int
    interval: int
    first_time: float
    last_time: float


def outline_of(tallies: Tallies) -> Outline:
    most = max([tally.points for tally in tallies.values()], default=0)
    leading = [tag for tag, t in tallies.items() if 2 * t.points >= most and t.high > t.low]
    return {
        tag: ((t := tallies[tag]).low, t.high, interval_of(t), t.first_time, t.last_time)
        for tag in sorted(leading)[-_MAX_CURVES:]
    }


class _Sibling:
    def __init__(self, run: RunReport, outline: Outline) -> None:
        self.run = run
        self.location = run_location(run.path, run.name).rstrip("/")
        self.name = posixpath.basename(self.location)
        self.curves = {tag: _Curve(*fields) for tag, fields in outline.items()}
        self.began = min(curve.first_time for curve in self.curves.values())
        self.ended = max(curve.last_time for curve in self.curves.values())
        self.is_serial = re.fullmatch(_SERIAL, self.name) is not None


class _Resume(NamedTuple):
    old: _Sibling
    new: _Sibling
    tag: bytes


def resumed_elsewhere(outlines: Iterable[tuple[RunReport, Outline]]) -> Iterator[Finding]:
    """A finding for each job, on its latest run."""
    folders: dict[str, list[tuple[RunReport, Outline]]] = {}
    for run, outline in outlines:
        if outline:
            location = f"{run.path}/{run.name}" if run.name != "." else run.path
            folders.setdefault(location.rstrip("/").rpartition("/")[0], []).append((run, outline))
    for members in folders.values():
        if len(members) > 1 and _some_begin_later([outline for _, outline in members]):
            siblings = [
                sibling
                for sibling in (_Sibling(*member) for member in members)
                if not SPLIT_OFF.fullmatch(sibling.name) and not is_event_file(sibling.name)
            ]
            siblings.sort(key=lambda sibling: sibling.began)
            yield from map(_about, _jobs(list(_resumes(siblings))))


def _some_begin_later(outlines: Iterable[Outline]) -> bool:
    """This settles an ordinary sweep at little cost."""
    lows: dict[bytes, int] = {}
    return any(
        lows.setdefault(tag, curve[0]) != curve[0]
        for outline in outlines
        for tag, curve in outline.items()
    )


def _resumes(siblings: Sequence[_Sibling]) -> Iterator[_Resume]:
    recent: deque[_Sibling] = deque(maxlen=_RIVALS)
    origins: dict[bytes, int] = {}
    first_of: dict[_Sibling, _Sibling] = {}
    for new in siblings:
        mid_way = [
            tag
            for tag, curve in new.curves.items()
            if curve.low > origins.get(tag, curve.low) + curve.interval
        ]
        if 2 * len(mid_way) >= len(new.curves):
            fitting = [
                _Resume(old, new, tag)
                for old in reversed(recent)
                if (tag := _carried_curve(old, new, mid_way)) is not None
            ]
            if fitting and not _is_in_doubt(fitting, first_of):
                first_of[new] = first_of.get(fitting[0].old, fitting[0].old)
                yield fitting[0]
        for tag, curve in new.curves.items():
            origins[tag] = min(curve.low, origins.get(tag, curve.low))
        recent.append(new)


def _carried_curve(old: _Sibling, new: _Sibling, tags: Sequence[bytes]) -> bytes | None:
    """A curve of `old` that `new` takes up, if it takes up at least half of them."""
    if new.began < old.ended:
        return None
    carried = [t for t in tags if t in old.curves and _leads_to(old.curves[t], new.curves[t])]
    return carried[-1] if 2 * len(carried) >= max(len(old.curves), len(new.curves)) else None


def _leads_to(old: _Curve, new: _Curve) -> bool:
    # Runs that end at the same step have both finished.
    if new.low <= old.low or new.high == old.high:
        return False
    if 2 * max(old.interval, new.interval) > 3 * min(old.interval, new.interval):
        return False
    length, seconds = old.high - old.low, old.last_time - old.first_time
    unflushed = length * min(0.5, _FLUSH_SECONDS / seconds) if seconds > 0 else 0
    return new.low <= old.high + max(2 * old.interval, unflushed)


def _is_in_doubt(fitting: Sequence[_Resume], first_of: dict[_Sibling, _Sibling]) -> bool:
    """Whether another job could as well be the one resumed. The latest run comes first."""
    latest, new, _ = fitting[0]
    job = first_of.get(latest, latest)
    rivals = [old for old, _, _ in fitting if first_of.get(old, old) is not job]
    if latest.is_serial and new.is_serial:
        return any(rival.ended > latest.began for rival in rivals)
    return bool(rivals)


def _jobs(resumes: Sequence[_Resume]) -> Iterator[list[_Resume]]:
    jobs: dict[_Sibling, list[_Resume]] = {}
    for resume in resumes:
        job = jobs[resume.new] = jobs.setdefault(resume.old, [])
        job.append(resume)
    for resume in resumes:
        job = jobs[resume.new]
        if resume is job[0] and _is_one_job(job):
            yield job


def _is_one_job(job: Sequence[_Resume]) -> bool:
    """A sweep that fine-tunes one checkpoint also begins mid-way, but in several branches."""
    first, _, tag = job[0]
    later = [resume.new for resume in job]
    if any(b.began < a.ended for a, b in pairwise(later)):
        return False
    ranges = [sibling.curves[tag][:2] for sibling in later if tag in sibling.curves]
    if all(sibling.is_serial for sibling in (first, *later)):
        # In a crash loop, too, several runs begin at one step, but the job then gets further.
        return Counter(ranges)[max(ranges, key=lambda steps: steps[1])] == 1
    lows = {low for low, _ in ranges}
    return len(lows) == len(ranges) and max(high for _, high in ranges) > first.curves[tag].high


def _about(job: Sequence[_Resume]) -> Finding:
    from shlex import join

    old, new, tag = job[0]
    siblings = [old, *(resume.new for resume in job)]
    paths = [f"./{s.location}" if s.location.startswith("-") else s.location for s in siblings]
    message = (
        f"{counted(len(siblings), 'run')} look like one resumed job: {quoted(spell(tag))} reaches "
        f"step {old.curves[tag].high:,} in {quoted(old.name)}, and goes on from step "
        f"{new.curves[tag].low:,} in {quoted(new.name)}; "
        f"join them with: tfrepair merge {join(paths)} -o OUT"
    )
    run = siblings[-1].run
    return finding(
        "resumed-elsewhere",
        message,
        path=run.path,
        run=run.name,
        tag=spell(tag),
        count=len(siblings),
    )
