"""Keeps the scan of one growing file up to date."""

import zlib
from contextlib import closing

from tfrepair._format.batch import Gap
from tfrepair._history.index.blocks import changed_meanwhile
from tfrepair._history.index.scan import FileScan, TallyBudget
from tfrepair._storage.base import StoredFile
from tfrepair._storage.listing import Stamp
from tfrepair._storage.local import LocalStore

_ANCHOR = 256  # holds a checksum at least, and usually a wall time
_GAP_SAMPLE = 1 << 16
_ZEROS = bytes(32)


class IncrementalScan:
    """A scan that goes on where it stopped, for as long as the bytes behind it stay the same."""

    def __init__(self, file: StoredFile) -> None:
        self._begin(file)
        self._stamp: Stamp | None = None

    def _begin(self, file: StoredFile) -> None:
        self.scan, self._budget = FileScan(file), TallyBudget()
        self._marks: dict[tuple[int, int], int] = {}  # checksums, by start and size
        self.holes: set[int] = set()  # where zeros lie with records after them

    def follow(self, file: StoredFile, stamp: Stamp | None, threads: int) -> None:
        if stamp and stamp == self._stamp:
            return
        if self.scan.end and not self._carries_on(file):
            self._begin(file)
        self.scan.file = file
        self.scan.read(self._budget, threads, None)
        self.scan.join_small_blocks(self._budget)
        self._mark()
        self._stamp = stamp

    def is_refuted_by(self, cause: str) -> bool:
        """Whether a later pass failed because bytes that were scanned here have since changed."""
        return str(changed_meanwhile(self.scan.file)) in cause

    def _inner_gaps(self) -> list[Gap]:
        return [gap for gap in self.scan.damage.listed if gap.offset < self.scan.end]

    def _mark(self) -> None:
        """Note the last bytes read, and the damage before them, which may yet be filled in."""
        end, known = self.scan.end, self._marks
        if not end:
            return
        anchor = max(0, end - _ANCHOR), min(end, _ANCHOR)
        places = [(gap.offset, min(gap.size, _GAP_SAMPLE)) for gap in self._inner_gaps()]
        places += (
            (gap.offset + gap.size - _GAP_SAMPLE, _GAP_SAMPLE)
            for gap in self._inner_gaps()
            if gap.size > _GAP_SAMPLE
        )
        self._marks = {place: known[place] for place in (anchor, *places) if place in known}
        with closing(self.scan.file.open()) as reader:
            for place in {anchor, *places} - known.keys():
                sample = reader.read(*place)
                self._marks[place] = zlib.crc32(sample)
                if place != anchor and _ZEROS in sample:
                    self.holes.add(place[0])

    def _carries_on(self, file: StoredFile) -> bool:
        before = self.scan.file
        # An object grows by being replaced, so there only the bytes can tell.
        replaced = file.identity != before.identity and isinstance(file.store, LocalStore)
        if replaced or file.size < before.size or self.scan.damage.reads_past_unfinished:
            return False
        if file.size == self.scan.end:  # it was written to, but not at its end
            return False
        with closing(file.open()) as reader:
            return all(zlib.crc32(reader.read(*at)) == crc for at, crc in self._marks.items())
