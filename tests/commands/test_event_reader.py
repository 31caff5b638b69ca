import gzip

import numpy as np
import pytest
from support import CORPUS
from support.logs import EPOCH, events_in, record, scalar, start, version, write_file
from support.simulate import frame
from support.tables import same, tensor
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_ndarray

from tfrepair import DamageError, EventReader, TfrepairError


def values_in(path):
    return [value["value"] for event in EventReader(path) for value in event["what"]]


def test_each_kind_has_the_keys_that_tboard_gives(tmp_path):
    fields = [
        {"graph_def": b"g"},
        {"meta_graph_def": b"m"},
        {"log_message": {"level": 20, "message": "hi"}},
        {"tagged_run_metadata": {"tag": "t", "run_metadata": b"r"}},
        {"source_metadata": {"writer": "w"}},
    ]
    others = [record(Event(wall_time=EPOCH, **given)) for given in fields]
    reader = EventReader(write_file(tmp_path, version(), start(3), scalar("a", 0, 1.1), *others))
    common = {"wall_time": EPOCH, "step": 0, "source_metadata": None, "what": []}
    expected = [
        {"kind": "file_version", "file_version": "brain.Event:2"},
        {"kind": "session_log", "step": 3, "status": 1, "msg": "", "checkpoint_path": ""},
        {"kind": "summary", "what": [{"tag": "a", "node_name": "", "value": 1.100000023841858}]},
        {"kind": "graph_def", "graph_def": b"g"},
        {"kind": "meta_graph_def", "meta_graph_def": b"m"},
        {"kind": "log_message", "level": 20, "message": "hi"},
        {"kind": "tagged_run_metadata", "tag": "t", "run_metadata": b"r"},
        {"kind": None, "source_metadata": "w"},
    ]
    assert list(reader) == list(reader) == [common | event for event in expected]


@pytest.mark.parametrize("run", ["tf2", "exp 1/tf1"])
def test_real_writers_values_are_all_decoded(run):
    (path,) = (CORPUS / "fixtures/current/logs" / run).glob("*tfevents*")
    written = [value for event in events_in(path) for value in event.summary.value]
    settings = {}
    for found, value in zip(values_in(path), written, strict=True):
        form = value.WhichOneof("value")
        if value.tag.startswith("_hparams_"):
            settings |= found.get("hparams", {})
        elif form == "simple_value":
            same(found, value.simple_value)
        elif form != "tensor":
            assert type(getattr(value, form))(**found) == getattr(value, form)
        elif value.tensor.string_val:
            items = np.array(found, object).ravel()
            encoded = [item.encode() if isinstance(item, str) else item for item in items]
            assert encoded == list(value.tensor.string_val)
        else:
            same(found, make_ndarray(value.tensor).tolist())
    assert settings.keys() == {"batch_norm", "lr", "optimizer"}


def test_text_is_known_by_its_first_metadata_and_odd_tensors_keep_their_fields(tmp_path):
    records = [tensor("t", 1, "é", "text"), tensor("t", 2, "b", None)]
    records += [tensor("n", 1, np.array(2**64 - 1)), tensor("c", 1, np.complex64(1 + 2j))]
    *plain, odd = values_in(write_file(tmp_path, *records, name="any name"))
    assert plain == ["é", "b", 2**64 - 1] and odd["scomplex_val"] == [1, 2]


@pytest.mark.parametrize("damage", [bytes(40), b"stray text\n", frame(b"\xff")])
def test_damage_raises_after_the_good_events_unless_it_is_skipped(tmp_path, damage):
    path = write_file(tmp_path, scalar("a", 1), damage, scalar("a", 2))
    events = iter(EventReader(path))
    assert next(events)["step"] == 1
    with pytest.raises(DamageError, match=f"{path.name}: at byte {len(scalar('a', 1))}, "):
        next(events)
    assert [event["step"] for event in EventReader(path, skip_damage=True)] == [1, 2]


def test_a_file_cut_anywhere_gives_its_whole_records(tmp_path):
    one = scalar("a", 1)
    for size in range(2 * len(one) + 1):
        path = write_file(tmp_path, (one * 2)[:size])
        assert len(list(EventReader(path, skip_damage=True))) == size // len(one)
        if size % len(one):
            with pytest.raises(ValueError, match="unfinished"):
                list(EventReader(path))


def test_what_is_no_event_file_is_named(tmp_path):
    with pytest.raises(TfrepairError, match="it is a folder"):
        EventReader(tmp_path)
    with pytest.raises(TfrepairError, match="No such file"):
        EventReader(tmp_path / "absent")
    with pytest.raises(DamageError, match="gzip archive"):
        list(EventReader(write_file(tmp_path, gzip.compress(version()))))


def test_a_missing_file_is_a_value_error_as_in_tboard(tmp_path):
    with pytest.raises(ValueError, match="No such file") as raised:
        EventReader(tmp_path / "missing")
    assert isinstance(raised.value, TfrepairError)
