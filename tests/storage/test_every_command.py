"""The promises about OUT and about URLs hold for each command, and not only for `repair`."""

import pytest
from support import files_under, ids
from support.backend import ask, serve_command
from support.cli import tfrepair
from support.logs import write_attempt
from support.stores import serving
from werkzeug.wrappers import Request, Response

from tfrepair import repair

pytestmark = pytest.mark.slow

SECRET = "secret-word"
WRITING = [
    "repair",
    "edit --thin 2",
    "merge",
    "export",
    "export --long",
    "fixtures",
    "fixtures --layout legacy",
]


@pytest.fixture
def signed_url(tmp_path):
    file = write_attempt(tmp_path / "logs", range(50), 0)

    @Request.application
    def app(request):
        if request.args.get("signature") == SECRET and request.path == f"/{file.name}":
            return Response(file.read_bytes(), content_type="application/octet-stream")
        return Response(status=403)

    with serving(app) as port:
        yield f"http://127.0.0.1:{port}/{file.name}?signature={SECRET}"


@pytest.mark.parametrize("command", WRITING)
def test_a_run_that_fails_keeps_its_earlier_output(command, tmp_path):
    def write():
        name, *options = command.split()
        paths = ["one", "two"] if name == "merge" else ["one"]
        return tfrepair(name, *paths, *options, "-o", "out", "--overwrite", cwd=tmp_path)

    for run in ("good", "failing"):
        write_attempt(tmp_path / "one" / run, range(10), 0, tags=(f"{run}_loss",))
        write_attempt(tmp_path / "two" / run, range(10, 20), 100, tags=(f"{run}_loss",))
    assert write().returncode == 0
    before = files_under(tmp_path / "out")
    (tmp_path / "one/failing/.tfrepair-unfinished.json").touch()
    assert write().returncode == 3
    assert files_under(tmp_path / "out") == before


def test_a_job_keeps_its_earlier_copy_if_one_of_its_folders_fails(tmp_path):
    logs, out = tmp_path / "logs", tmp_path / "out"
    write_attempt(logs / "version_0", range(60), 0)
    write_attempt(logs / "version_1", range(50, 100), 100)
    assert repair(logs, out, join=True).runs[0].joined
    before = files_under(out)
    (logs / "version_1/.tfrepair-unfinished.json").touch()
    report = repair(logs, out, join=True, overwrite=True)
    assert (ids(report), files_under(out)) == (["run-failed"] * 2, before)


@pytest.mark.parametrize(
    "command",
    [
        *(f"{command} -o out" for command in ("repair", "edit --thin 2", "export", "fixtures")),
        "check --format json",
        "inspect",
        "inspect --format json --html page.html",
    ],
)
def test_a_signature_is_neither_shown_nor_stored(command, signed_url, tmp_path):
    result = tfrepair(*command.split(), signed_url, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert SECRET not in result.stdout + result.stderr
    assert not [name for name, data in files_under(tmp_path).items() if SECRET.encode() in data]


def test_a_signature_is_not_served(signed_url):
    with serve_command(signed_url) as (url, _):
        assert ask(url, "logdir") == {"logdir": signed_url.partition("?")[0]}
        assert SECRET not in str(ask(url, "environment"))
