"""A small table of numbers as a Parquet file: one row group, with a plain page for each column.

pyarrow spends about 40 µs on a column however few its rows, which was most of the time that a
sweep of short runs took. The structures are those of Apache's parquet.thrift, in Thrift's compact
protocol: a field is a byte for its type and the rise in its number, and then its value.
In the templates, `%%` is the byte 0x25.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tfrepair._format.wire import varint
from tfrepair._series.numbers import FLOAT, INTEGER, Numbers, dtype_for, is_rounded
from tfrepair._series.tables.table import Column, TablePart

_MAX_CELLS = 1 << 14  # more are worth compressing
_MAGIC = b"PAR1"
_TYPES = {"int64": 2, "float64": 5}

_PAGE_HEADER = (
    b"\x15\x00"  # type: DATA_PAGE
    b"\x15%b\x15%b"  # uncompressed_page_size, compressed_page_size
    b"\x2c\x15%b"  # data_page_header: num_values
    b"\x15\x00\x15\x06\x15\x06\x00\x00"  # its encodings: PLAIN, and RLE for both kinds of level
)
_COLUMN_CHUNK = (
    b"\x26\x00"  # file_offset, which is deprecated
    b"\x1c\x15%b"  # meta_data: type
    b"\x19%%\x00\x06"  # encodings: PLAIN and RLE
    b"\x19\x18%b"  # path_in_schema: one name
    b"\x15\x00"  # codec: UNCOMPRESSED
    b"\x16%b\x16%b\x16%b"  # num_values, total_uncompressed_size, total_compressed_size
    b"\x26%b"  # data_page_offset
    b"\x3c\x36%b\x00\x00\x00"  # statistics: null_count, from which fastparquet chooses a dtype
)
_SCHEMA_ROOT = b"\x35\x00\x18\x06schema\x15%b\x00"  # repetition_type: REQUIRED, name, num_children
_SCHEMA_LEAF = b"\x15%b%%\x02\x18%b\x00"  # type, repetition_type: OPTIONAL, name
_FILE_METADATA = (
    b"\x15\x02"  # version: 1
    b"\x19%b\x16%b"  # schema, num_rows
    b"\x19\x1c\x19%b\x16%b\x16%b\x00"  # row_groups, one of: columns, total_byte_size, num_rows
    b"\x28\x08tfrepair\x00"  # created_by
)


def is_small(columns: Sequence[Column], part: TablePart) -> bool:
    """Whether `encoded` takes this part as a whole table."""
    return 0 < part.size * len(columns) <= _MAX_CELLS and all(
        holds > 0 and dtype_for(holds) in _TYPES and not is_rounded(holds)
        for holds in {column.holds for column in columns}
    )


def encoded(columns: Sequence[Column], part: TablePart) -> bytes:
    cells = _by_column(columns, part)
    is_filled = cells.types != 0
    values = cells.bits[is_filled].astype("<i8", copy=False).tobytes()
    # Which cells are filled: the definition levels, as one bit-packed run after its length.
    bitmaps = np.packbits(is_filled, axis=1, bitorder="little")
    width, packed = bitmaps.shape[1], bitmaps.tobytes()
    run = varint(width << 1 | 1)
    lead = (len(run) + width).to_bytes(4, "little") + run

    rows = _integer(height := part.size)
    pages, chunks, schema = [], [], [_SCHEMA_ROOT % _integer(len(columns))]
    offset, start = len(_MAGIC), 0
    for index, filled in enumerate(is_filled.sum(axis=1).tolist()):
        end = start + 8 * filled
        body = lead + packed[index * width : (index + 1) * width] + values[start:end]
        size = _integer(len(body))
        pages.append(page := _PAGE_HEADER % (size, size, rows) + body)
        kind, name = _type_and_name(columns[index])
        size, nulls = _integer(len(page)), _integer(height - filled)
        chunks.append(_COLUMN_CHUNK % (kind, name, rows, size, size, _integer(offset), nulls))
        schema.append(_SCHEMA_LEAF % (kind, name))
        offset, start = offset + len(page), end
    total = _integer(offset - len(_MAGIC))
    footer = _FILE_METADATA % (_structs(schema), rows, _structs(chunks), total, rows)
    return b"".join([_MAGIC, *pages, footer, len(footer).to_bytes(4, "little"), _MAGIC])


def _by_column(columns: Sequence[Column], part: TablePart) -> Numbers:
    """A row for each column, with the bits of that column's dtype."""
    shape = len(columns), part.size
    bits, types = np.zeros(shape, np.int64), np.zeros(shape, np.uint8)
    for index, numbers in enumerate(part.dense):
        assert isinstance(numbers, Numbers)
        bits[index], types[index] = numbers
    if part.cells:
        places = len(part.dense) + part.cells.columns, part.cells.rows
        bits[places], types[places] = part.cells.numbers
    for index, (_, holds) in enumerate(columns):
        if holds & FLOAT and holds & INTEGER:
            bits[index] = Numbers(bits[index], types[index]).doubles().view(np.int64)
    return Numbers(bits, types)


@lru_cache(maxsize=1024)
def _type_and_name(column: Column) -> tuple[bytes, bytes]:
    name = column.name.encode()
    return _integer(_TYPES[dtype_for(column.holds)]), varint(len(name)) + name


@lru_cache(maxsize=1024)
def _integer(number: int) -> bytes:
    """For one that is not negative."""
    return varint(number << 1)


def _structs(items: list[bytes]) -> bytes:
    count = len(items)
    return (bytes([count << 4 | 12]) if count < 15 else b"\xfc" + varint(count)) + b"".join(items)
