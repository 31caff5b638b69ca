"""The web pages of the `tensorboard` package, found without importing it."""

import mimetypes
import os
import zipfile
from importlib.util import find_spec

from tfrepair._commands.backend.fixtures.replies import BYTES, HTML, Reply, fixed

_ROOT = b'<!doctype html><meta name="tb-relative-root" content="./">'  # the page needs it
_ABSENT = b"""<!doctype html><title>tfrepair</title>
<p>This is TensorBoard's HTTP API: try <a href="data/runs">data/runs</a>.
<p>For its dashboards too, run <code>pip install tensorboard</code> and start the server again.
"""


def find_archive() -> str | None:
    spec = find_spec("tensorboard")
    folders = spec.submodule_search_locations or () if spec else ()
    return next(filter(os.path.isfile, (os.path.join(f, "webfiles.zip") for f in folders)), None)


def page(archive: str | None, name: str) -> Reply | None:
    name = name or "index.html"
    if archive is None:
        return fixed(_ABSENT, HTML) if name == "index.html" else None
    with zipfile.ZipFile(archive) as files:
        try:
            content = files.read(name)
        except KeyError:
            return None
    if name == "index.html":
        return fixed(_ROOT + content, HTML)
    # The system's table may not be trusted for scripts: on Windows it often says text/plain.
    guess = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0] or BYTES
    return fixed(content, f"{guess}; charset=utf-8" if guess.startswith("text/") else guess)
