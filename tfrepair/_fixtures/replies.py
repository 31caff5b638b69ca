"""A backend as a table from requests to replies, which are made only when asked for."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import orjson

JSON = "application/json"
PROTOBUF_TEXT = "text/x-protobuf; charset=utf-8"
BYTES = "application/octet-stream"


class Request(NamedTuple):
    route: str  # below /data/
    params: tuple[tuple[str, str], ...]  # sorted


def request(route: str, /, **params: object) -> Request:
    """A parameter that is None is left out."""
    given = ((name, str(value)) for name, value in params.items() if value is not None)
    return Request(route, tuple(sorted(given)))


class Reply(NamedTuple):
    make: Callable[[], Any]  # gives bytes, or a value to write as JSON
    content_type: str = JSON

    def body(self) -> bytes:
        made = self.make()
        return made if isinstance(made, bytes) else dump(made)

    def value(self) -> Any:
        made = self.make()
        return json.loads(made) if isinstance(made, bytes) else made


Catalog = dict[Request, Reply]


def fixed(made: Any, content_type: str = JSON) -> Reply:
    return Reply(lambda: made, content_type)


def later(make: Callable[..., Any], *arguments: Any, content_type: str = JSON) -> Reply:
    return Reply(partial(make, *arguments), content_type)


def dump(value: Any) -> bytes:
    """Strict ASCII JSON on one line, with TensorBoard's strings for numbers that JSON lacks."""
    with suppress(orjson.JSONEncodeError):
        quick = orjson.dumps(value)
        if quick.isascii() and b"null" not in quick:  # orjson's spelling of those numbers
            return quick
    return json.dumps(_spelled(value), separators=(",", ":")).encode()


def _spelled(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, list | tuple):
        return [_spelled(item) for item in value]
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    return value
