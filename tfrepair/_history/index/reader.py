"""Feeds a file to the scanner in chunks, in bounded memory."""

from collections.abc import Iterator
from contextlib import closing

from tfrepair._format.batch import Batch
from tfrepair._format.scanner import ALL_ROWS, scan
from tfrepair._storage.base import StoredFile

CHUNK = 2 << 20
# Where values are this large, their rows cost next to nothing and spare later passes a read.
_BYTES_PER_KEPT_ROW = 4096
_MIN_READ = 1 << 16
# Each tag of a batch costs some Python, so a log with many tags is read in larger chunks.
_TAGS_PER_CHUNK, _MAX_CHUNKS = 100, 4


def read_batches(
    file: StoredFile,
    start: int = 0,
    stop: int | None = None,
    *,
    lost: bool = False,
    rows: bool = False,
) -> Iterator[tuple[int, Batch, memoryview]]:
    """Yield each batch with its offset and its bytes, which are valid until the next is asked for.

    The batches cover the file from `start` to the first record that begins at or after `stop`.
    `lost` says that `start` is not known to begin a record.
    """
    stop = file.size if stop is None else stop
    buffer = bytearray()
    at = filled_from = filled_to = start
    need, chunk = 0, CHUNK
    with closing(file.open()) as reader:
        while at < stop:
            if at == filled_to or need:
                wanted = min(chunk, stop - at + _MIN_READ)
                if need > wanted:
                    # Reading twice what a false header claims pays for rescanning what it spans.
                    wanted = 2 * need if lost else need
                size = min(wanted, file.size - at)
                if size > len(buffer) or len(buffer) > 2 * max(size, chunk):
                    buffer = bytearray(size)
                reader.read_into(buffer, at, size)
                filled_from, filled_to = at, at + size
            begin, end = at - filled_from, filled_to - filled_from
            max_rows = ALL_ROWS if rows else (end - begin) // _BYTES_PER_KEPT_ROW
            batch = scan(buffer, begin, end, file.size - filled_to, stop - at, lost, max_rows)
            if batch.size:
                yield at, batch, memoryview(buffer)[begin : begin + batch.size]
            # Only a record at the very start of a chunk has been judged on enough of its bytes.
            need = batch.need if not batch.size and not begin else min(batch.need, 1)
            at, lost = at + batch.size, batch.lost
            chunk = max(chunk, CHUNK * min(len(batch.tags) // _TAGS_PER_CHUNK, _MAX_CHUNKS))
