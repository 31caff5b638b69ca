"""Chooses the writer of a table. Each is imported when needed, since Parquet's is slow to load."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import BinaryIO

from tfrepair._series.tables.table import Column, Write


def open_table(
    file: BinaryIO, format: str, columns: Sequence[Column]
) -> AbstractContextManager[Write]:
    """`format` is csv, jsonl or parquet. The columns' names must differ."""
    if format == "parquet":
        from tfrepair._series.tables.parquet import open_parquet

        return open_parquet(file, columns)
    from tfrepair._series.tables.lines import open_lines

    return open_lines(file, columns, as_json=format == "jsonl")
