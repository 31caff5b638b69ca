"""The Custom Scalars dashboard, and what `serve` says of the dashboards that it lacks."""

import pytest
from support import summaries as make
from support.backend import ask, fetch, real_tensorboard, serve_command
from support.logs import scalar, version, write_attempt, write_file

from tfrepair import write_fixtures
from tfrepair._pytest_plugin import tfrepair_serve as tfrepair_serve

LINES = {"title": "both", "multiline": {"tag": ["loss/.*"]}}
BAND = {"title": "band", "margin": {"series": [{"value": "mean", "lower": "low", "upper": "high"}]}}


@pytest.fixture
def logs(tmp_path):
    make.custom_scalars_logs(tmp_path / "logs")
    return tmp_path / "logs"


@pytest.mark.parametrize("source", ["logs", "fixtures"])
def test_custom_scalars(source, logs, tfrepair_serve, tmp_path):
    write_fixtures(logs, tmp_path / "fixtures")
    url = tfrepair_serve(tmp_path / source)
    assert ask(url, "plugins_listing")["custom_scalars"]["enabled"]
    (category,) = ask(url, "plugin/custom_scalars/layout")["category"]
    assert category == {"title": "Training", "chart": [LINES, BAND], "closed": False}
    found = ask(url, "plugin/custom_scalars/scalars", run="a", tag="loss/.*")["tag_to_events"]
    assert {tag: [row[1] for row in rows] for tag, rows in found.items()} == {
        "loss/train": [0, 1, 2, 3],
        "loss/val": [0, 1, 2, 3],
    }
    unclosed = ask(url, "plugin/custom_scalars/scalars", run="a", tag="loss(")
    assert unclosed == {"regex_valid": False, "tag_to_events": {}}


@pytest.mark.slow
def test_custom_scalars_beside_tensorboard(logs, tfrepair_serve):
    ours = tfrepair_serve(logs)
    with real_tensorboard(logs) as theirs:
        for route, params in [
            ("layout", {}),
            *(("scalars", {"run": "a", "tag": tag}) for tag in ("loss", "val", "l", "(", "")),
            ("download_data", {"run": "b", "tag": "mean", "format": "json"}),
        ]:
            route = f"plugin/custom_scalars/{route}"
            assert ask(ours, route, **params) == ask(theirs, route, **params), params
        table = "/data/plugin/custom_scalars/download_data?run=b&tag=mean&format=csv"
        assert fetch(ours, table).body == fetch(theirs, table).body


def test_a_layout_that_does_not_parse_is_left_out(tfrepair_serve, tmp_path):
    junk = make.tensor("custom_scalars", "custom_scalars__config__", 0, b"\xff\xff")
    write_file(tmp_path / "logs", version(), junk, scalar("loss", 0))
    report = write_fixtures(tmp_path / "logs", tmp_path / "out")
    assert [found.id for found in report.findings] == ["malformed-value"]
    assert ask(tfrepair_serve(tmp_path / "logs"), "plugin/custom_scalars/layout") == {}


@pytest.mark.parametrize("reload", [0, 60])
@pytest.mark.parametrize(
    ("plugin", "title", "file"),
    [
        ("projector", "Projector", "projector_config.pbtxt"),
        ("profile_redirect", "Profile", "plugins/profile/2026_01_01/host.xplane.pb"),
        ("profile_redirect", "Profile", "host_1.1700000000.pt.trace.json"),
        ("debugger-v2", "Debugger", "tfdbg_events.1700000000.host.metadata"),
        ("mesh", "Mesh", None),
    ],
)
def test_a_lacking_dashboard_with_data_has_a_tab_that_says_so(
    plugin, title, file, reload, tfrepair_serve, tmp_path
):
    write_attempt(tmp_path / "run", range(3), 0)
    if file:
        write_file(tmp_path / "run", name=file)
    else:
        write_file(
            tmp_path / "run", version(), make.tensor("mesh", "cloud_VERTEX", 0, [[[0.0] * 3]])
        )
    url = tfrepair_serve(tmp_path, reload=reload)
    enabled = {name for name, entry in ask(url, "plugins_listing").items() if entry["enabled"]}
    assert enabled == {"timeseries", "scalars", plugin}
    assert (
        f"no {title} dashboard"
        in fetch(url, f"/data/plugin_entry.html?name={plugin}").body.decode()
    )
    refusal = fetch(url, f"/data/plugin/{plugin}/runs")
    assert refusal.status == 404 and f"no {title} dashboard" in refusal.body.decode()
    assert fetch(url, "/data/plugin_entry.html?name=other").status == 404


def test_the_command_says_so_too(tmp_path):
    write_attempt(tmp_path, range(3), 0)
    write_file(tmp_path, name="projector_config.pbtxt")
    with serve_command(tmp_path) as (_, process):
        assert "no Projector dashboard" in process.stderr.readline()
