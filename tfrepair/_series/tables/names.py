"""Users' text as names of columns and files. No two things get the same name."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from tfrepair._base.locales import as_unicode

MAX_PART, MAX_PATH = 100, 200  # bytes of a tag's folders; file systems allow 255 for one name

_UNSAFE = re.compile(r'[<>:"\\|?*]|^[. ]|[. ]$|^$')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def as_text(name: str) -> str:
    r"""A run's name, with any byte that is not UTF-8 as `\xNN`."""
    return as_unicode(name, "backslashreplace")


def column_names(wanted: Sequence[str], taken: Iterable[str], role: str) -> list[str]:
    """The wanted names, which differ. Any that is taken becomes `NAME~ROLE`."""
    earlier = set(taken)
    used = earlier | set(wanted)
    names = []
    for name in wanted:
        if name in earlier:
            while name in used:
                name += f"~{role}"
            used.add(name)
        names.append(name)
    return names


def _folded(path: str) -> str:
    """macOS and Windows take names for one that differ in case or in how accents are encoded."""
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).upper().casefold())


def _shortened(text: str, limit: int) -> str:
    encoded = text.encode()
    if len(encoded) <= limit:
        return text
    digest = hashlib.sha256(encoded).hexdigest()[:8]
    return f"{encoded[: limit - 9].decode(errors='ignore')}~{digest}"


def _safe(part: str) -> str:
    part = "".join(c if c.isprintable() else "_" for c in _UNSAFE.sub("_", part))
    return _shortened(f"_{part}" if _DEVICE.match(part) else part, MAX_PART)


def _parts_of(tag: str) -> list[str]:
    parts = tag.split("/")
    return [tag.replace("/", "_")] if len(tag.encode()) > MAX_PATH else parts


class Paths:
    """Hands out the paths in one run's folder. A path that is taken gets `~2`, `~3` and so on."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._claims = dict.fromkeys(map(_folded, taken), 1)

    def claim(self, stem: str, suffix: str = "") -> str:
        path = stem + suffix
        key = _folded(path)
        while _folded(path) in self._claims:
            self._claims[key] += 1
            path = f"{stem}~{self._claims[key]}{suffix}"
        self._claims[_folded(path)] = 1
        return path

    def folders(self, root: str, tags: Iterable[str]) -> dict[str, str]:
        """A folder under `root` for each tag. Tags that are safe as they are choose first."""
        known: dict[tuple[str, str], str] = {}
        folders = {}
        for tag in sorted(tags, key=lambda tag: "/".join(map(_safe, _parts_of(tag))) != tag):
            folder, parts = root, _parts_of(tag)
            for part in parts:
                key = (folder, part if len(parts) > 1 else tag)
                if key not in known:
                    known[key] = self.claim(f"{folder}/{_safe(part)}")
                folder = known[key]
            folders[tag] = folder
        return folders
