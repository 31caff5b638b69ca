"""URLs other than S3's: memory, file, HTTP, and GCS against a stand-in on loopback."""

import gzip
import json
import shutil
import subprocess
import sys
import threading
import uuid
from email import message_from_bytes
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from support import CORPUS, files_under, ids
from support.cli import tfrepair
from support.logs import write_attempt
from support.stores import Faulty, serving
from werkzeug.wrappers import Request, Response

from tfrepair import TfrepairError, check, repair
from tfrepair._base import workers
from tfrepair._storage import client, urls

pytestmark = pytest.mark.slow

LOGS = CORPUS / "jobs/add_scalars_children/logs"


@pytest.fixture
def repaired(tmp_path):
    repair(LOGS, tmp_path / "repaired")
    return files_under(tmp_path / "repaired")


@pytest.fixture
def memory(monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0,))
    root = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").put(str(LOGS), f"{root}/logs", recursive=True)
    yield root
    fsspec.filesystem("memory").rm(root, recursive=True)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("ftp://me:p@ss@host/logs", "ftp://host/logs"),
        ("s3://KEY:se/cr+et@bucket/logs", "s3://bucket/logs"),
        ("https://token@host/logs?sig=a/b&x=1", "https://host/logs"),
        ("zip://logs::sftp://me:pass@host/a.zip", "zip://logs::sftp://host/a.zip"),
        ("simplecache::ftp://me:pass@host/logs", "simplecache::ftp://host/logs"),
        *((same, same) for same in ("http://host:80/a@b", "s3://b/top@5:x?", "abfs://c@host/a")),
        *((same, same) for same in ("logs/a://me:b@c", "C://logs", "file:///a:b@c")),
    ],
)
def test_credentials_are_not_shown(given, shown):
    assert urls.shown(given) == shown


def test_memory_as_path_and_out(memory, repaired, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_POOL", 0)  # a fork would write to its own memory
    repair(f"{memory}/logs", f"{memory}/out", jobs=2)
    fsspec.filesystem("memory").get(f"{memory}/out", str(tmp_path / "out"), recursive=True)
    assert files_under(tmp_path / "out") == repaired


def test_a_folder_that_cannot_be_listed_fails_its_run(memory, monkeypatch):
    ls = MemoryFileSystem.ls

    def failing(fs, path, *arguments, **options):
        if path.endswith("loss_val"):
            raise ConnectionResetError("reset")
        return ls(fs, path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(MemoryFileSystem, "ls", failing)
        report = check(f"{memory}/logs")
    assert [found.run for found in report.findings if found.id == "run-failed"] == ["loss_val"]


def test_file_urls_are_local_paths(repaired, tmp_path):
    logs = shutil.copytree(LOGS, tmp_path / "my logs")
    script = (
        "import sys, tfrepair; tfrepair.repair(*sys.argv[1:]); sys.exit('fsspec' in sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, logs.as_uri(), f"file://{tmp_path}/out"], check=True
    )
    assert files_under(tmp_path / "out") == repaired
    with pytest.raises(TfrepairError, match="lies inside"):
        repair(logs.as_uri(), logs / "out")


@pytest.mark.parametrize("url", ["file:///C:/my%20logs", "file://localhost/C%3A/my%20logs"])
def test_a_file_url_with_a_drive(url, monkeypatch):
    monkeypatch.setattr(urls, "sys", SimpleNamespace(platform="win32"))
    assert urls.local_path(url) == "C:/my logs"


def test_names_over_http_are_those_of_the_folders(tmp_path):
    for run in ("exp 1", "lr=1e-3, 50%", "caf\u00e9/a#b"):
        write_attempt(tmp_path / "all logs" / run, range(5), 0)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            for folder in ("all%20logs/", "all logs"):
                url = f"http://127.0.0.1:{server.server_port}/{folder}"
                repair(url, tmp_path / "out", overwrite=True)
                assert files_under(tmp_path / "out") == files_under(tmp_path / "all logs")
        finally:
            server.shutdown()


def test_an_unknown_scheme():
    with pytest.raises(TfrepairError, match=r"^odd://a/b: Protocol not known"):
        check("odd://me:secret@a/b")


def test_a_signed_url_is_read_and_never_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0,))
    file = write_attempt(tmp_path / "logs", range(50), 0)

    @Request.application
    def app(request):
        is_signed = request.args.get("signature") == "secret-word"
        if is_signed and request.path == f"/logs/{file.name}":
            return Response(file.read_bytes(), content_type="application/octet-stream")
        return Response(status=403)

    with serving(server := Faulty(app)) as port:
        url = f"http://127.0.0.1:{port}/logs/{file.name}?signature=secret-word"
        report = repair(url, tmp_path / "out")
        assert files_under(tmp_path / "out") == files_under(tmp_path / "logs")
        server.fail(lambda request: request.range is not None, status=500)
        failed = check(url)
        with pytest.raises(TfrepairError, match="403") as refused:
            check(url.replace("word", "typo"))
    assert ids(failed) == ["run-failed"]
    assert "secret" not in f"{report} {failed} {refused.value}"


class Gcs:
    """As much of Cloud Storage's JSON API as gcsfs uses here. A page holds three objects."""

    def __init__(self, objects, gzipped):
        self.objects, self.gzipped = objects, gzipped

    def describe(self, name):
        about, data = {"kind": "storage#object", "bucket": "b", "name": name}, self.objects[name]
        if name in self.gzipped:  # as `gsutil cp -Z` stores it
            return about | {"size": str(len(gzip.compress(data))), "contentEncoding": "gzip"}
        return about | {"size": str(len(data))}

    def listing(self, prefix="", pageToken=0, **_):
        names, at = sorted(n for n in self.objects if n.startswith(prefix)), int(pageToken)
        page = {"kind": "storage#objects", "items": [*map(self.describe, names[at : at + 3])]}
        return page | ({"nextPageToken": str(at + 3)} if names[at + 3 :] else {})

    def answer(self, request):
        path = request.environ["RAW_URI"].partition("?")[0]
        name, *action = map(unquote, path.partition("/b/b/o")[2].strip("/").split("/"))
        if path.startswith("/upload"):
            head = f"Content-Type: {request.content_type}\n\n".encode()
            about, content = message_from_bytes(head + request.data).get_payload()
            name = json.loads(about.get_payload())["name"]
            self.objects[name] = content.get_payload(decode=True)
        elif not name:
            return self.listing(**request.args)
        elif name not in self.objects:
            return Response(status=404)
        elif action:
            self.objects[action[-1]] = self.objects[name]
            return {"done": True}
        elif request.method == "DELETE":
            del self.objects[name]
            return Response(status=204)
        elif request.args.get("alt") == "media":
            if name in self.gzipped or not request.range:
                return Response(self.objects[name])
            return Response(self.objects[name][slice(*request.range.ranges[0])])
        return self.describe(name)

    @Request.application
    def __call__(self, request):
        found = self.answer(request)
        return (
            Response(json.dumps(found), mimetype="application/json")
            if type(found) is dict
            else found
        )


def gcs_environment(port):
    return {
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
        **dict.fromkeys(("FSSPEC_GS_TOKEN", "FSSPEC_GCS_TOKEN"), "anon"),
        "NO_GCE_CHECK": "true",
        "GCSFS_NO_TELEMETRY": "true",
        "GCE_METADATA_HOST": f"127.0.0.1:{port}",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # or it asks Google about the bucket
    }


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_gcs(encoding, repaired):
    objects = {f"logs/{name}": data for name, data in files_under(LOGS).items()}
    with serving(server := Faulty(Gcs(objects, gzipped=set(objects) if encoding else ()))) as port:
        env = gcs_environment(port)
        result = tfrepair("repair", "gs://b/logs", "-o", "gs://b/out", env=env)
        assert result.returncode == 0, result.stderr
        written = {name[4:]: data for name, data in objects.items() if name.startswith("out/")}
        assert written.pop(".tfrepair-manifest.json") and written == repaired
        server.fail(lambda request: "pageToken" in request.args)
        result = tfrepair("check", "gs://b/logs", env=env)
    assert result.returncode == 2 and "gs://b/logs: Forbidden" in result.stderr
