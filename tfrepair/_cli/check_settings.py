"""The `[tool.tfrepair]` table of a pyproject.toml."""

import os
import re
import sys
from typing import Any, NamedTuple

from tfrepair._base.errors import TfrepairError, explain
from tfrepair._base.options import one_of
from tfrepair._base.words import quoted
from tfrepair._commands.check.rules import checked_ids, suggestion

FORMATS = ("text", "json", "junit", "github")
MAX_SIZE = 4 << 20
_KEYS = ("format", "strict", "ignore", "error", "require-tag")
# Importing a TOML parser takes longer than checking a small run, so look for the table first: as a
# header, as a dotted key, or somewhere after a bare `tool`. Near misses count, to be reported.
_OUR_NAME = "tf[-_]?repair"
_OUR_TABLE = rf"""(?im)^[\ufeff \t\["']*tools?["' \t]*(?:\.["' \t]*{_OUR_NAME}\b|\]|=\s*\{{)"""


class Settings(NamedTuple):
    format: str = "text"
    strict: bool = False
    ignore: frozenset[str] = frozenset()
    error: frozenset[str] = frozenset()
    require_tag: tuple[str, ...] = ()


def nearest_settings() -> Settings:
    """From the first pyproject.toml with our table, going up as far as the repository's top."""
    folder = os.curdir
    while True:
        file = os.path.normpath(os.path.join(folder, "pyproject.toml"))
        if os.path.isfile(file) and (found := _read(file)) is not None:
            return found
        above = os.path.join(folder, os.pardir)
        if os.path.exists(os.path.join(folder, ".git")) or _is_same_or_closed(folder, above):
            return Settings()
        folder = above


def _is_same_or_closed(folder: str, above: str) -> bool:
    try:
        return os.path.samefile(folder, above)
    except OSError:
        return True


def settings_in(file: str) -> Settings:
    found = _read(file)
    if found is None:
        raise TfrepairError(f"{file}: it has no [tool.tfrepair] table")
    return found


def _read(file: str) -> Settings | None:
    try:
        with open(file, "rb") as stream:
            data = stream.read(MAX_SIZE + 1)
    except OSError as error:
        raise TfrepairError(explain(error, file)) from None
    if len(data) > MAX_SIZE:
        raise TfrepairError(f"{file}: it is over the limit of {MAX_SIZE >> 20} MiB for settings")
    # Without its zeros UTF-16 matches too, and is then refused rather than passed over.
    text = data.replace(b"\0", b"").decode(errors="ignore")
    if "repair" not in text.lower() or not re.search(_OUR_TABLE, text):
        return None
    try:
        table = _our_table(_parse(data))
        return None if table is None else _settings_of(table)
    except TfrepairError as error:
        raise TfrepairError(f"{file}: {error}") from None


def _parse(data: bytes) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        from tomllib import loads
    else:
        from tomli import loads

    try:
        document: dict[str, Any] = loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TfrepairError("it is not valid TOML; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise TfrepairError(f"it is not valid TOML: {error}") from None
    return document


def _our_table(document: dict[str, Any]) -> dict[str, Any] | None:
    found = None
    for top, tables in document.items():
        if top.lower() in ("tool", "tools") and isinstance(tables, dict):
            for name, table in tables.items():
                if (top, name) == ("tool", "tfrepair") and isinstance(table, dict):
                    found = table
                elif re.fullmatch(_OUR_NAME, name.lower()):
                    raise TfrepairError(f"{top}.{name} must be the table [tool.tfrepair]")
    return found


def _settings_of(table: dict[str, Any]) -> Settings:
    values = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key not in _KEYS:
            raise TfrepairError(
                f"[tool.tfrepair] has no setting {quoted(written)}; {suggestion(key, _KEYS)}"
            )
        if key in values:
            raise TfrepairError(f"[tool.tfrepair] sets {key} twice")
        values[key] = value
    strict = values.get("strict", False)
    if not isinstance(strict, bool):
        raise TfrepairError(f"strict must be true or false, without quotes, not {strict!r}")
    return Settings(
        one_of("format", values.get("format", "text"), FORMATS),
        strict,
        *checked_ids(_strings(values, "ignore"), _strings(values, "error")),
        _strings(values, "require-tag"),
    )


def _strings(values: dict[str, Any], key: str) -> tuple[str, ...]:
    value = values.get(key, [])
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise TfrepairError(f"{key} must be a list of strings, not {value!r}")
    return tuple(items)
