"""Talks to a TensorBoard backend on loopback, ours or the real one."""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from google.protobuf import text_format
from tensorboard.compat.proto.config_pb2 import RunMetadata
from tensorboard.compat.proto.graph_pb2 import GraphDef

from support import CORPUS
from support.cli import COMMAND

FIXTURES = CORPUS / "fixtures"
STATUSES = ["STATUS_UNKNOWN", "STATUS_SUCCESS", "STATUS_FAILURE", "STATUS_RUNNING"]


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes


def fetch(base, url, body=None, headers=None):
    """A body of text is posted as it is, and one of pairs as a multipart form."""
    headers = dict(headers or {})
    if isinstance(body, list):
        field = '--edge\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
        body = "".join(field.format(*pair) for pair in body) + "--edge--\r\n"
        headers["Content-Type"] = "multipart/form-data; boundary=edge"
    connection = http.client.HTTPConnection(urlsplit(base).netloc, timeout=60)
    try:
        method = "GET" if body is None else "POST"
        connection.request(method, url, body and body.encode(), headers)
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def ask(base, route, body=None, **params):
    """The JSON reply of a route below /data/. A body that is a dict is posted as JSON."""
    body = json.dumps(body) if isinstance(body, dict) else body
    answer = fetch(base, f"/data/{route}?{urlencode(params, doseq=True)}", body)
    assert answer.status == 200, answer
    return strict_json(answer.body)


def parsed(name, data):
    """A reply in the form in which two are compared. `name` tells its route and its type."""
    if name.endswith(".json"):
        return strict_json(data)
    if name.endswith(".pbtxt"):
        return text_format.Parse(data, RunMetadata() if "run_metadata" in name else GraphDef())
    return data


def eventually(probe, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


@contextmanager
def real_tensorboard(logdir, *flags):
    """Yields the URL of `tensorboard` with its default loader, once that has read everything."""
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", str(logdir), *flags]
    command += ["--host", "127.0.0.1", "--port", "0", "--load_fast", "true", "--verbosity", "0"]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:

            def url():
                text = log.read_text(errors="replace")
                assert server.poll() is None, text
                return "Finished load cycle" in text and re.search(r" at (http://[\d.:]+)/", text)

            try:
                yield eventually(url, 120)[1]
            finally:
                server.terminate()


@contextmanager
def serve_command(*arguments):
    """Yields the URL and the process of `tfrepair serve`."""
    command = [*COMMAND, "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            line = run.stdout.readline()
            assert line, run.stderr.read()
            yield re.search(r" at (http://\S+)/", line)[1], run
        finally:
            run.terminate()
