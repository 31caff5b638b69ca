"""The settings that a launch recorded. They are only compared, so each is kept as text."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from tfrepair._base.errors import TfrepairError
from tfrepair._format.scanner import payload_at, scan_whole
from tfrepair._history.jobs.outline import SETTINGS_TAGS
from tfrepair._storage.base import StoredFile, relative
from tfrepair._storage.runs import Run

Hparams = Mapping[str, str]

MAX_BYTES = 1 << 20  # of an hparams.yaml, and of an event file before its settings
_USUAL_BYTES = 8192
_REMEMBERED = 1 << 15  # files; `watch` asks again at every poll
_YAML_LINE = re.compile(r"^( *)(?:- +)?([^\s:#][^:#\n]{0,200}):(?:[ \t]+(.*))?$", re.MULTILINE)
_SEED = re.compile(r"(?<![a-z])(?:seed|fold|random_state)(?![a-z])[^.]*$")
# Where a launch ran, and what it loaded, differ between launches of one job.
_PER_LAUNCH = re.compile(
    r"(?<![a-z])(?:ckpt|checkpoint|resume|restore|dir|logdir|host|hostname|port|pid|timestamp"
    r"|date|version|job_?id|run_?(?:id|name))(?![a-z])"
)


def hparams_of(run: Run, logs_settings: bool) -> Hparams:
    """From Lightning's hparams.yaml, else from the log. What cannot be read tells nothing."""
    name = relative(run.name, "hparams.yaml")
    with suppress(TfrepairError, OSError):
        for file in run.sidecars:
            if file.name == name and (found := _in_yaml(file)):
                return found
        for file in run.files if logs_settings else ():
            if found := _in_events(file):
                return found
    return {}


def seeds_in(hparams: Hparams) -> dict[str, str]:
    return {key: value for key, value in hparams.items() if _SEED.search(key)}


def _comparable(settings: Mapping[str, object]) -> Hparams:
    lasting = filter(_is_lasting, settings)
    return {key.lower(): str(settings[key]).removesuffix(".0") for key in lasting}


@lru_cache(maxsize=4096)
def _is_lasting(key: str) -> bool:
    return not _PER_LAUNCH.search(key.lower())


@lru_cache(maxsize=_REMEMBERED)
def _in_yaml(file: StoredFile) -> Hparams:
    """Line by line, since these files hold Python objects that no safe loader will build."""
    text = file.read(0, min(file.size, MAX_BYTES)).decode("utf-8-sig", "replace")
    settings = {}
    above: list[tuple[int, str]] = []
    for indent, key, value in _YAML_LINE.findall(text.replace("\r", "")):
        while above and above[-1][0] >= len(indent):
            above.pop()
        above.append((len(indent), key.strip("'\" ")))
        if value := value.partition(" #")[0].strip("'\" \t"):
            settings[".".join(name for _, name in above[-8:])] = value
    return _comparable(settings)


def _in_events(file: StoredFile) -> Hparams:
    for size in sorted({min(file.size, _USUAL_BYTES), min(file.size, MAX_BYTES)}):
        # A file's beginning stays the same while it grows.
        if found := _in_head(file._replace(size=size, stamp=None)):
            return found
    return {}


@lru_cache(maxsize=_REMEMBERED)
def _in_head(file: StoredFile) -> Hparams:
    head = file.read(0, file.size)
    for at, batch in scan_whole(head):
        for tag in filter(batch.tags.__contains__, SETTINGS_TAGS):
            rows = batch.rows()
            offset = rows.offset[rows.tag.tolist().index(batch.tags.index(tag))]
            if not batch.packed_gaps or offset < next(batch.gaps()).offset:
                return _comparable(dict(_settings_in(payload_at(head, at + offset), tag)))
    return {}


def _settings_in(payload: bytes, tag: bytes) -> Iterator[tuple[str, object]]:
    import json

    from tfrepair._format.hparams import hparams_data_of, setting_of
    from tfrepair._format.schema import Event

    for value in Event.FromString(payload).summary.value:
        with suppress(ValueError, RecursionError):
            if value.tag == tag and value.tensor.string_val:
                arguments = json.loads(value.tensor.string_val[0])
                yield from arguments.items() if isinstance(arguments, dict) else ()
            elif value.tag == tag:
                settings = hparams_data_of(value).session_start_info.hparams
                yield from ((name, setting_of(settings[name])) for name in settings)
