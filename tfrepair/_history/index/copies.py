"""Finds the files that sync tools leave: a copy of another file, or of its beginning."""

from collections.abc import Sequence
from contextlib import closing

from tfrepair._history.index.scan import FileScan
from tfrepair._storage.base import StoredFile

_CHUNK = 1 << 20


def find_copies(scans: Sequence[FileScan]) -> dict[FileScan, FileScan]:
    """Each copy, with the file that holds all of it. Of equal files, the plainest name stays."""
    alike: dict[tuple[float, bytes, float], list[FileScan]] = {}
    for scan in scans:
        if first := next((s.tallies for s in scan.stretches if s.tallies), None):
            tag, tally = next(iter(first.items()))
            opened = scan.stretches[0].blocks[0].batch.first_time
            alike.setdefault((opened, tag, tally.first_time), []).append(scan)
    copies = {}
    for group in alike.values():
        if len(group) > 1:
            whole, *rest = sorted(group, key=lambda s: (-s.end, len(s.file.name), s.file.name))
            copies.update({s: whole for s in rest if _begin_alike(whole.file, s.file, s.end)})
    return copies


def _begin_alike(a: StoredFile, b: StoredFile, size: int) -> bool:
    with closing(a.open()) as first, closing(b.open()) as second:
        chunks = ((at, min(_CHUNK, size - at)) for at in range(0, size, _CHUNK))
        return all(first.read(*chunk) == second.read(*chunk) for chunk in chunks)
