from typing import Any

NAME: str

def scan(
    data: bytes | bytearray, start: int, end: int, beyond: int, stop: int, lost: bool, max_rows: int
) -> tuple[Any, ...]: ...
def seal(records: bytearray) -> None: ...
