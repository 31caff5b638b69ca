"""The scanner in use: the C extension where it was built, else its Python twin."""

import os
import struct
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from tfrepair._format.batch import SIEVE, Batch, Rows, Sieve

if TYPE_CHECKING or os.environ.get("TFREPAIR_SCANNER") == "python":
    from tfrepair._format import twin as _backend
else:
    try:
        from tfrepair._format import _scanner as _backend
    except ImportError:
        from tfrepair._format import twin as _backend

NAME = _backend.NAME
ALL_ROWS = -1
seal = _backend.seal
thin = _backend.thin  # `twin_thinning.thin` gives the contract
_OPEN = Sieve()


def scan(
    data: bytes | bytearray, start: int, end: int, beyond: int, stop: int, lost: bool, max_rows: int
) -> Batch:
    """Scan `data[start:end]`; `twin.scan` gives the contract."""
    return Batch._make(_backend.scan(data, start, end, beyond, stop, lost, max_rows))


def scan_whole(data: bytes | bytearray, max_rows: int = ALL_ROWS) -> Iterator[tuple[int, Batch]]:
    """Yield the batches of records that are all in memory, each with its offset in `data`."""
    at = 0
    while at < len(data):
        batch = scan(data, at, len(data), 0, len(data), False, max_rows)
        yield at, batch
        at += batch.size


def sift(rows: Rows, mask: bytes, sieves: Mapping[bytes, Sieve], others: Sieve = _OPEN) -> bytes:
    """`mask`, less the rows that their tag's sieve stops. `others` sifts records without values."""
    by_index = [*(sieves.get(tag, _OPEN) for tag in rows.tags), others]
    return _backend.sift(rows.packed, mask, b"".join([SIEVE.pack(*each) for each in by_index]))


def rewrite(
    records: bytes,
    mask: bytes | None = None,
    steps: bytes | None = None,
    names: dict[bytes, bytes] | None = None,
) -> bytes:
    """The rows that `mask` keeps, with new steps and tags; `twin.rewrite` gives the contract."""
    return _backend.rewrite(records, mask, steps, names or {})


def frame(payload: bytes) -> bytes:
    """Make a record of a payload, which must be new or have passed its own checksum."""
    record = bytearray(struct.pack("<Q4x", len(payload)) + payload + bytes(4))
    seal(record)
    return bytes(record)


def payload_at(data: bytes | bytearray, offset: int) -> bytes:
    """The payload of the record that begins at `offset`."""
    start = offset + 12
    return bytes(data[start : start + struct.unpack_from("<Q", data, offset)[0]])
