"""Parses a file of settings. The parser is slow to import, so only this function does that."""

import sys
from typing import Any

from tfrepair._base.errors import TfrepairError

MAX_SIZE = 4 << 20


def parse_toml(data: bytes) -> dict[str, Any]:
    """Raises TfrepairError with the cause; the caller adds the file's name."""
    if sys.version_info >= (3, 11):
        from tomllib import loads
    else:
        from tomli import loads

    if len(data) > MAX_SIZE:
        raise TfrepairError(f"it is over the limit of {MAX_SIZE >> 20} MiB for settings")
    try:
        document: dict[str, Any] = loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TfrepairError("it is not valid TOML; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise TfrepairError(f"it is not valid TOML: {error}") from None
    return document
