"""The files of each layout."""

import re
from collections.abc import Sequence

from tfrepair._events.values import format_of
from tfrepair._fixtures import index, legacy
from tfrepair._fixtures.blobs import parts_of
from tfrepair._fixtures.composed import Composer
from tfrepair._fixtures.current import run_catalog
from tfrepair._fixtures.index import Stored
from tfrepair._fixtures.listings import listings
from tfrepair._fixtures.replies import JSON, PROTOBUF_TEXT, Reply, Request, fixed
from tfrepair._fixtures.sample import RunSample

Files = dict[str, Reply]


def legacy_files(samples: Sequence[RunSample]) -> Files:
    """There is an index only if some file could not have the original's name."""
    catalog = legacy.catalog_of(samples)
    names = legacy.file_names(catalog)
    files = {name: catalog[asked] for asked, name in names.items()}
    renamed = {
        asked: Stored(name, catalog[asked].content_type)
        for asked, name in names.items()
        if name != legacy.file_name(asked)
    }
    if renamed:
        files[index.NAME] = fixed(index.encode("legacy", renamed))
    return files


def current_files(samples: Sequence[RunSample]) -> Files:
    catalog = listings(samples, location="fixtures")
    for sample in samples:
        catalog |= run_catalog(sample)
    catalog |= dict(Composer(catalog).opening_views())
    files: Files = {}
    stored: dict[Request, Stored] = {}
    names: dict[Reply, str] = {}  # requests that share a reply share its file
    for asked, reply in catalog.items():
        if reply not in names:
            names[reply] = _file_name(asked, reply)
            files[names[reply]] = reply
        stored[asked] = Stored(names[reply], reply.content_type)
    return files | {index.NAME: fixed(index.encode("current", stored))}


def _file_name(asked: Request, reply: Reply) -> str:
    """A name that any file system takes, whatever the run and the tag are called."""
    suffix = {JSON: "json", PROTOBUF_TEXT: "pbtxt"}.get(reply.content_type)
    suffix = suffix or format_of(reply.body())[0]
    folder = asked.route.removeprefix("plugin/")
    if not asked.params:
        return f"{folder}.{suffix}"
    params = dict(asked.params)
    about = parts_of(params.get("blob_key", ""))[:3] or [params.get("run"), params.get("tag")]
    words = [word for part in about if part is not None for word in _words(str(part))]
    # TensorBoard takes any file with `tfevents` in its name for a log.
    label = "_".join(words).replace("tfevents", "tf_events")[-60:].lstrip("_")
    return f"{folder}/{label}{'-' * bool(label)}{index.digest(asked)}.{suffix}"


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())
