"""`index.json`, which maps requests to files."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfrepair._errors import TfrepairError
from tfrepair._fixtures.replies import Request, request
from tfrepair._output.manifest import is_inside

NAME = "index.json"
FORMAT = "tfrepair-fixtures"
VERSION = 1
_POSTED = ("/scalars_multirun", "/timeSeries", "/experiment", "/session_groups", "/metric_evals")


class Stored(NamedTuple):
    file: str
    content_type: str


def digest(asked: Request) -> str:
    """Tells apart requests whose file names would otherwise be the same."""
    return hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:16]


def encode(layout: str, files: Mapping[Request, Stored]) -> bytes:
    """A line for each request, so that a diff shows which have changed."""
    lines = ",\n".join(
        json.dumps(
            {
                "method": "POST" if asked.route.endswith(_POSTED) else "GET",
                "path": f"/data/{asked.route}",
                "params": dict(asked.params),
                **stored._asdict(),
            }
        )
        for asked, stored in sorted(files.items())
    )
    head = json.dumps({"format": FORMAT, "version": VERSION, "layout": layout})
    return f'{head[:-1]}, "requests": [\n{lines}\n]}}\n'.encode()


def decode(index: Any, location: str) -> tuple[str, dict[Request, Stored]]:
    """The layout and the files of a parsed index."""
    try:
        if index["version"] > VERSION:
            raise TfrepairError(f"{location}: a newer tfrepair wrote it; upgrade to serve it")
        layout, files = index["layout"], {}
        for entry in index["requests"]:
            stored = Stored(entry["file"], entry["content_type"])
            if not is_inside(stored.file):
                raise TfrepairError(f"{location}: {stored.file!r} lies outside the fixtures")
            if not (stored.content_type.isascii() and stored.content_type.isprintable()):
                raise TfrepairError(f"{location}: {stored.content_type!r} is no content type")
            files[request(entry["path"].removeprefix("/data/"), **entry["params"])] = stored
    except (KeyError, TypeError, AttributeError) as error:
        raise TfrepairError(f"{location}: the index is damaged ({error!r})") from None
    return layout, files
