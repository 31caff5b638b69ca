"""A copy holds the data that TensorBoard reads beside the events, or the report says why not."""

import pytest
from support import CORPUS, files_under, ids
from support.logs import write_attempt

import tfrepair

CONFIG = "projector_config.pbtxt"
CHECKPOINT = {"m.ckpt-2.index": "index", "m.ckpt-2.data-00000-of-00001": "data"}
STATE = {"checkpoint": 'model_checkpoint_path: "m.ckpt-2"\nall_model_checkpoint_paths: "m.ckpt-1"'}


@pytest.fixture
def repair(tmp_path):
    """Repairs the run `a` with these files in it. Gives those that were copied, and the report."""

    def run(files):
        folder = write_attempt(tmp_path / "logs/a", range(3), at=0).parent
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        report = tfrepair.repair(tmp_path / "logs", tmp_path / "out")
        copied = {
            name.removeprefix("a/"): data for name, data in files_under(tmp_path / "out").items()
        }
        return {
            name: data.decode() for name, data in copied.items() if "tfevents" not in name
        }, report

    return run


@pytest.mark.parametrize("name", ["projector-checkpoint", "torch-profiler"])
def test_what_real_writers_left_is_copied_whole(name, tmp_path):
    report = tfrepair.repair(CORPUS / "faults" / name, tmp_path)
    assert files_under(tmp_path) == files_under(CORPUS / "faults" / name)
    assert not report.findings


def test_what_tensorboard_needs_is_copied_and_other_files_are_not(repair):
    needed = {
        "hparams.yaml": "lr: 1",
        "plugins/profile/2024/host.xplane.pb": "trace",
        "traces/worker0.1.pt.trace.json.gz": "trace",
        "tfdbg_events.1700000000.host.execution": "debugger",
        CONFIG: 'embeddings { tensor_path: "00000/caf\\303\\251/t.tsv" metadata_path: "../../no" }',
        "00000/café/t.tsv": "1\t2",
    }
    copied, report = repair(needed | {"checkpoints/last.ckpt": "", "src/plugins/x/main.py": ""})
    assert (copied, ids(report)) == (needed, [])


def test_the_settings_travel_with_the_logs(repair):
    settings = '[treat]\n"*.100.0" = "side"'
    assert repair({"../tfrepair.toml": settings})[0] == {"tfrepair.toml": settings}


def test_the_config_is_read_as_protobuf_reads_it(repair):
    config = """\ufeff# tensor_path: "old.tsv"
        embeddings < tensor_name: 'metadata_path: "old.tsv"' tensor_path: "t" '.tsv' >
        embeddings: [{ sprite { image_path: "sub\\\\s.png" single_image_dim: [8, 8] } }]"""
    needed = {CONFIG: config, "t.tsv": "1", "sub/s.png": "written on Windows"}
    assert repair(needed | {"old.tsv": ""})[0] == needed


@pytest.mark.parametrize("config", ['model_checkpoint_path: "m.ckpt-2"', ""])
def test_only_the_checkpoint_that_the_projector_shows_is_copied(config, repair):
    needed = {CONFIG: config} | CHECKPOINT | ({} if config else STATE)
    copied, report = repair(needed | {"m.ckpt-1.index": "", "m.ckpt-20.index": ""})
    assert (copied, ids(report)) == (needed, [])


def test_a_checkpoint_with_no_config_stays_behind_with_a_note(repair):
    copied, report = repair(CHECKPOINT | STATE)
    (note,) = report.findings
    assert (copied, note.id, note.severity) == ({}, "left-behind", "info")


@pytest.mark.parametrize(
    ("path", "message", "is_copied"),
    [
        ("../../outside.tsv", "lies outside PATH", False),
        ("..\\\\..\\\\outside.tsv", "lies outside PATH", False),
        ("{top}/outside.tsv", "lies outside PATH", False),
        ("{top}/logs/a/t.tsv", "by an absolute path", True),
        ('t.tsv" {{', "does not parse", False),
    ],
)
def test_data_that_a_copy_cannot_hold_is_reported(path, message, is_copied, repair, tmp_path):
    (tmp_path / "outside.tsv").write_text("1")
    config = f'embeddings {{ tensor_path: "{path.format(top=tmp_path)}" }}'
    copied, report = repair({CONFIG: config, "t.tsv": "1"})
    assert copied.keys() == ({CONFIG, "t.tsv"} if is_copied else {CONFIG})
    (warning,) = report.findings
    assert (warning.id, warning.severity, warning.file) == ("left-behind", "warning", f"a/{CONFIG}")
    assert message in warning.message
