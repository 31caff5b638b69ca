import os
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from support import CORPUS, JOBS, ids, name_of
from support.loaders import by_event_accumulator
from support.logs import image, scalar, version, write_file
from support.tables import rows_in, same, tensor

from tfrepair import TfrepairError, export, read, repair
from tfrepair._storage.local import LocalStore

EVERY_KIND = CORPUS / "fixtures/current/logs"


@pytest.mark.parametrize("job", JOBS, ids=name_of)
def test_scalars_are_what_tensorboard_loads_from_the_repaired_log(tmp_path, job):
    repair(job / "logs", tmp_path)
    history, loaded = read(job / "logs"), by_event_accumulator(tmp_path)
    assert history.keys() == loaded.keys()
    for run, tags in loaded.items():
        expected = {
            tag: points for tag, points in tags.items() if points and points[0][1] is not None
        }
        scalars = {tag: s for tag, s in history[run].items() if s.kind == "scalars"}
        found = {tag: list(zip(s.steps, s.values, strict=True)) for tag, s in scalars.items()}
        assert found == expected


def test_frames_hold_the_rows_of_the_long_table(tmp_path):
    export(EVERY_KIND, tmp_path, long=True, kinds="scalars")
    expected = sorted(rows_in(tmp_path / "scalars.csv"), key=lambda row: (row["run"], row["tag"]))
    history = read(EVERY_KIND)
    same(history.to_pandas().to_dict("records"), expected)
    same(history.to_arrow().to_pylist(), expected)


def test_other_kinds_are_decoded():
    run = read(EVERY_KIND)["tf2"]
    assert run["layer 1/weights"].values[0].shape[1] == 3
    assert [data[:4] for data in run["input"].values[0]] == [b"\x89PNG"] * 2
    assert run["tone"].values[0][0].startswith(b"RIFF") and list(run["tone"].steps) == [0, 10]
    assert run["notes"].values[0].startswith("step **0**") and run["table"].values[0].ndim == 2
    assert run["pr/pr_curves"].values[0].shape == (6, 5)
    assert run["_hparams_/session_start_info"].values[0]["optimizer"] == "adam"


def test_filters():
    history = read(EVERY_KIND, run="tf2", tag=["lo*", "input", "notes"], kinds="scalars,text")
    assert {run: list(tags) for run, tags in history.items()} == {"tf2": ["loss", "notes"]}
    assert list(read(EVERY_KIND, tag="none", run="tf2")["tf2"]) == []


def test_integers_keep_every_digit(tmp_path):
    values = {"i": [-(2**63), 1], "u": [2**64 - 1, 1], "mixed": [0.5, 2**53 + 1, -3]}
    records = [tensor(t, n, np.array(v)) for t in values for n, v in enumerate(values[t])]
    write_file(tmp_path, version(), *records)
    history = read(tmp_path)
    assert {tag: series.values.tolist() for tag, series in history["."].items()} == values
    assert [str(s.values.dtype) for s in history["."].values()] == ["int64", "uint64", "object"]
    exact = [*values["i"], *values["u"], None, *values["mixed"][1:]]
    assert history.to_pandas()["value~exact"].tolist() == exact
    assert history.to_arrow()["value~exact"].to_pylist() == exact
    assert read(tmp_path, tag="u").to_pandas()["value"].tolist() == values["u"]


def test_a_tag_of_two_kinds_gives_two_series(tmp_path):
    write_file(tmp_path, version(), image("x", 1, b"data"), scalar("x", 1), scalar("y", 2))
    found = {tag: series.values.tolist() for tag, series in read(tmp_path)["."].items()}
    assert found == {"x": [1.0], "y": [2.0], "x~images": [(b"data",)]}


def test_a_large_run_is_the_same_with_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("tfrepair._series.selection._WORTH_THREADS", 0)
    monkeypatch.setattr("tfrepair._history.index.reader.CHUNK", 500)
    write_file(tmp_path, version(), *(scalar("abc"[n % 3], n) for n in range(900)))
    assert read(tmp_path, jobs=4)["."]["b"].values.tolist() == list(range(1, 900, 3))


def test_no_scalars_give_empty_tables(tmp_path):
    write_file(tmp_path, version())
    history = read(tmp_path)
    columns = ["run", "tag", "step", "wall_time", "value"]
    assert list(history.to_pandas()) == history.to_arrow().column_names == columns
    assert history.to_pandas().empty and repr(history) == "<History of 1 run: '.'>"
    with pytest.raises(FrozenInstanceError):
        history.report = None


def test_a_run_that_fails_is_not_left_out_in_silence(tmp_path, monkeypatch):
    for run in ("good", "bad"):
        write_file(tmp_path / run, version(), scalar("loss", 1))
    real = LocalStore.open

    def open_file(store, file):
        if file.name.startswith("bad"):
            raise PermissionError(13, os.strerror(13), file.location)
        return real(store, file)

    monkeypatch.setattr(LocalStore, "open", open_file)
    with pytest.warns(RuntimeWarning, match="left out 'bad'"):
        history = read(tmp_path)
    assert list(history) == ["good"] and ids(history.report) == ["run-failed"]
    with pytest.raises(TfrepairError, match="Permission denied"):
        read(tmp_path, run="bad")
