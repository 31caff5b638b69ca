"""Tells URLs from local paths, and keeps their credentials out of sight."""

import os
import re
import sys
from typing import NamedTuple

_URL = re.compile(r"((?:[a-z][\w+.-]+::)*)([a-z][\w+.-]+)://(.*?)(::\w+://.*)?", re.I | re.S)
# Only here can what follows `::` be a bare path: elsewhere it may be part of a key or an address.
_IN_ARCHIVE = re.compile(r"()(zip|tar)://(.*?)(::.+)", re.I | re.S)
_FILE = re.compile(r"(?:file|local)://(?:localhost(?=/))?(.*)", re.I | re.S)
# A password may hold `/`, as AWS's keys do, but `host:80/a@b` holds none.
_LOGIN = re.compile(r"[^/:]*:(?!\d+/)[^@]*@(?:[^/@]*@)*")
_TOKEN = re.compile(r"[^/]*@")
_QUERY = re.compile(r"\?[\w-]+=.*", re.S)


class Url(NamedTuple):
    """The parts of `[cache::]scheme://[login@]body[?query][::container]`, as fsspec reads it."""

    wrappers: str
    scheme: str
    login: str
    body: str
    query: str
    container: str

    @property
    def whole(self) -> str:
        return f"{self.wrappers}{self.scheme}://{self.login}{self.body}{self.query}{self.container}"

    @property
    def shown(self) -> str:
        container = self.container and f"::{shown(self.container[2:])}"
        return f"{self.wrappers}{self.scheme}://{self.body}{container}"

    @property
    def is_in_archive(self) -> bool:
        return bool(self.container) and not self.wrappers and self.scheme.lower() in ("zip", "tar")

    def secrets(self) -> list[str]:
        """What a library's message might quote, longest first."""
        found = [self.login, self.query, *re.split("[:/@]", self.login)]
        found += (pair.partition("=")[2] for pair in self.query.split("&") if len(pair) > 12)
        if inner := parse(self.container[2:]):
            found += inner.secrets()
        return sorted((secret for secret in found if len(secret) > 2), key=len, reverse=True)


def parse(path: str) -> Url | None:
    """None for a local path, which `file://` is too."""
    match = "://" in path and (_IN_ARCHIVE.fullmatch(path) or _URL.fullmatch(path))
    if not match or _FILE.fullmatch(path):
        return None
    wrappers, scheme, rest, container = match.groups("")
    # Elsewhere a name before `@` is no secret, and may be part of the address, as in Azure.
    has_login = _LOGIN.match(rest) or (scheme.lower().startswith("http") and _TOKEN.match(rest))
    login = has_login[0] if has_login else ""
    has_query = _QUERY.search(rest, len(login))
    query = has_query[0] if has_query else ""
    return Url(wrappers, scheme, login, rest[len(login) : len(rest) - len(query)], query, container)


def is_remote(path: str) -> bool:
    return parse(path) is not None


def shown(path: str) -> str:
    """A path as given, but without the login and query of a URL."""
    url = parse(path)
    return url.shown if url else path


def local_path(path: str) -> str:
    """The path that a `file://` URL names. Anything else is returned as it is."""
    match = "://" in path and _FILE.fullmatch(path)
    if not match:
        return path
    from urllib.parse import unquote

    spelled = match[1]
    if sys.platform == "win32":  # `file:///C:/logs`
        spelled = re.sub(r"^/(?=[a-z](:|%3A))", "", spelled, flags=re.I)
    # fsspec takes the path literally, while browsers and `Path.as_uri` escape it.
    return spelled if os.path.lexists(spelled) else unquote(spelled, errors="surrogateescape")
