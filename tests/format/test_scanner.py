"""The two scanners against each other, against protobuf, and against an independent CRC."""

import os
import random
import struct

import numpy as np
import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS
from support.logs import frame, image, record, records_in, scalar, start, tensor_scalar, version
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util import tensor_util

from tfrepair._format import twin
from tfrepair._format.batch import ROW_FIELDS, SIEVE, Batch, Cause, Form, Sieve, add_up
from tfrepair._format.schema import Event as OurEvent
from tfrepair._format.wire import delimited

try:
    from tfrepair._format import _scanner
except ImportError:
    if os.environ.get("CI"):
        raise  # a failed optional build is silent
    _scanner = None

needs_c = pytest.mark.skipif(_scanner is None, reason="the C scanner was not built")
on_both = pytest.mark.parametrize(
    "scanner", [pytest.param(_scanner, id="C", marks=needs_c), pytest.param(twin, id="Python")]
)


def scan(scanner, data):
    return Batch._make(scanner.scan(data, 0, len(data), 0, len(data), False, -1))


def tensor_event(value, dtype):
    event = Event(wall_time=1, step=2)
    event.summary.value.add(tag="t").tensor.CopyFrom(
        tensor_util.make_tensor_proto(np.array(value, dtype))
    )
    return event


def together(step, **numbers):
    event = Event(wall_time=1, step=step)
    for tag, number in numbers.items():
        event.summary.value.add(tag=tag, simple_value=number)
    return record(event)


def sample_records():
    """Records of every shape that the corpus has, and of every scalar dtype."""
    by_shape = {}
    for path in sorted(CORPUS.glob("fixtures/*/logs/**/*tfevents*")):
        for found in records_in(path.read_bytes()):
            by_shape.setdefault(len(found), found)
    tensors = [record(tensor_event(1, d)) for d in ("float16", "float64", "int8", "int64", "bool")]
    made = [version(), start(3), scalar("a", 1), scalar("a", 2), tensor_scalar("b", -5), *tensors]
    made += [together(step, a=step, b=2, c=3) for step in (0, 200)] + [together(1, a=1, a2=2)]
    return [found for size, found in by_shape.items() if size < 400] + made * 3


RECORDS = sample_records()
PLAIN_RECORDS = [r for r in RECORDS if scan(twin, r).first_form not in (Form.VERSION, Form.START)]


def mutate(data, rng):
    data = bytearray(data)
    at = rng.randrange(len(data) + 1)
    match rng.randrange(6):
        case 0 if at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        case 1:
            data[at : at + 1] = bytes([rng.choice([0, 1, 2, 8, 10, 11, 12, 18, 42, 66, 128, 255])])
        case 2:
            del data[at : at + rng.choice([1, 4, 30])]
        case 3:
            data[at:at] = rng.choice([bytes(20), b"Killed\n", rng.choice(RECORDS)[:30]])
        case 4:
            data += rng.choice(RECORDS)[12:-4]  # protobuf merges concatenated messages
        case 5:
            del data[at:]
    return bytes(data)


def assert_same(data, *arguments):
    # As text, so that infinities and negative zeros are compared too.
    assert repr(_scanner.scan(data, *arguments)) == repr(twin.scan(data, *arguments)), data


@needs_c
@given(st.randoms(use_true_random=True))
def test_scanners_agree_on_damaged_frames(rng):
    for _ in range(10):
        data = b"".join(rng.choices(RECORDS, k=8))
        for _ in range(rng.randrange(5)):
            data = mutate(data, rng)
        begin = rng.choice([0, rng.randint(0, len(data))])
        end = rng.choice([len(data), rng.randint(begin, len(data))])
        stop = rng.choice([len(data), rng.randint(0, len(data))])
        assert_same(
            data, begin, end, len(data) - end, stop, rng.random() < 0.3, rng.choice([-1, 3])
        )


@needs_c
@given(st.randoms(use_true_random=True))
def test_scanners_agree_on_odd_payloads_and_accept_only_what_protobuf_does(rng):
    for _ in range(40):
        original = rng.choice(RECORDS)
        payload = original[12:-4]
        for _ in range(rng.randint(1, 3)):
            payload = mutate(payload, rng)
        data = original * 2 + frame(payload) * 2  # the original primes the C scanner's fast paths
        assert_same(data, 0, len(data), 0, len(data), False, -1)
        batch = scan(_scanner, frame(payload))
        if batch.records and all(tag.isascii() for tag in batch.tags):
            try:
                assert Event.FromString(payload).step == batch.first_step
            except DecodeError:  # a tag that is not UTF-8, though a later field replaced it
                assert OurEvent.FromString(payload).step == batch.first_step
                assert not payload.isascii()


@needs_c
def test_scanners_agree_on_overlapping_false_headers():
    claim = frame(delimited(4, bytes(3000)))[:15]
    data = claim * 400 + scalar("a", 1) * 100
    assert_same(data, 0, len(data), 0, len(data), False, -1)
    assert scan(_scanner, data).records == 100


@on_both
@pytest.mark.parametrize("size", [*range(20), 3071, 3072, 3073, 10_000, 100_003])
def test_checksums_are_crc32c(scanner, size):
    payload = random.Random(size).randbytes(size)
    sealed = bytearray(struct.pack("<Q4x", size) + payload + bytes(4))
    scanner.seal(sealed)
    assert sealed == frame(payload)


@on_both
@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *(("float16", -1.5), ("float16", 2**-24), ("float32", 0.25), ("float64", 0.1)),
        *(("int8", -128), ("int16", -300), ("int32", -(2**31)), ("int64", 2**62 + 1)),
        *(("uint8", 255), ("uint16", 65535), ("uint32", 2**32 - 1), ("uint64", 2**64 - 1)),
        ("bool", True),
    ],
)
def test_scalar_tensors_keep_their_exact_value(scanner, dtype, value):
    packed = tensor_event(0, dtype)
    tensor = packed.summary.value[0].tensor
    listed = Event.FromString(packed.SerializeToString())
    for field, _ in tensor.ListFields():
        if field.name.endswith("_val"):
            tensor.ClearField(field.name)
            items = getattr(listed.summary.value[0].tensor, field.name)
            items[0] = int(np.float16(value).view("u2")) if dtype == "float16" else value
    tensor.tensor_content = np.array(value, dtype).tobytes()
    batch = scan(scanner, record(packed) * 2 + record(listed) * 2)
    numbers = np.frombuffer(batch.packed_rows, ROW_FIELDS)["number"].copy()
    assert (numbers.view(dtype) if dtype.endswith("int64") else numbers).tolist() == [value] * 4
    assert set(batch.rows().form) == {Form.SCALAR_TENSOR}


@on_both
@pytest.mark.parametrize(
    "payload",
    [
        b"\xff\xff",
        delimited(5, b"\x0a\x05ab"),  # a value longer than its summary
        delimited(5, delimited(1, delimited(5, delimited(6, b"123")))),  # a third of a double
        delimited(3, b"\xff"),  # a version that is not UTF-8
        b"\x08\x01",  # the wall time as a varint, which only the Rust loader minds
        b"\x5b" * 100_000,  # groups within groups
    ],
    ids=range(6),
)
def test_a_payload_that_stops_a_loader_is_a_gap(scanner, payload):
    batch = scan(scanner, scalar("a", 1) + frame(payload) + scalar("a", 2))
    assert batch.records == 2
    assert [(gap.size, gap.cause) for gap in batch.gaps()] == [
        (len(payload) + 16, Cause.UNPARSABLE)
    ]


@on_both
@pytest.mark.parametrize("offset", [0, 1, 5, 9, 14, -1], ids="byte{}".format)
def test_records_inside_a_damaged_payload_stay_there(scanner, offset):
    outer = bytearray(image("picture", 2, scalar("smuggled", 7) * 3))
    outer[offset] ^= 4
    batch = scan(scanner, scalar("a", 1) + bytes(outer) + scalar("a", 3))
    assert batch.tags == (b"a",)


@on_both
@given(
    st.lists(st.integers(-3, 12) | st.sampled_from([-(2**63), 2**63 - 1]), min_size=2), st.data()
)
def test_tallies_add_up_however_a_file_is_split(scanner, steps, data):
    records = [tensor_scalar("a", step, 0, 1, metadata=step % 3 == 0) for step in steps]
    at = data.draw(st.integers(1, len(steps) - 1))
    parts = [scan(scanner, b"".join(part)).tallies() for part in (records[:at], records[at:])]
    assert add_up(parts) == scan(scanner, b"".join(records)).tallies()


def accepted_records(rng):
    """Usual records and odd ones, such as events with several summaries or unknown fields."""
    chosen = []
    while len(chosen) < 5:
        payload = rng.choice(PLAIN_RECORDS)[12:-4]
        if rng.random() < 0.3:
            payload += delimited(5, b"\x10\x07") + together(rng.randrange(2), a=1, b=2)[12:-4]
        if rng.random() < 0.5:
            payload = mutate(payload, rng)
        batch = scan(twin, frame(payload))
        if batch.records and batch.first_form not in (Form.VERSION, Form.START):
            chosen.append(frame(payload))
    return b"".join(chosen)


def rows_in(data):
    """Each row as protobuf reads it: its step, its tag, and all else of its value and event."""
    for found in records_in(data):
        event = OurEvent.FromString(found[12:-4])
        values, step = list(event.summary.value), event.step
        event.ClearField("step")
        if values:
            event.ClearField("summary")
        for value in values:
            tag = value.tag or value.node_name.encode()
            value.ClearField("tag")
            yield step, tag, value.SerializeToString(), event.SerializeToString()
        if not values:
            yield step, None, None, event.SerializeToString()


@on_both
@given(st.randoms(use_true_random=True))
def test_rewriting_changes_what_it_is_told_to_and_nothing_else(scanner, rng):
    data = accepted_records(rng)
    before = list(rows_in(data))
    mask = bytes(rng.random() < 0.8 for _ in before)
    steps = [rng.choice([step, step, 0, -1, 300, 2**63 - 1]) for step, *_ in before]
    tags = [tag for tag in scan(twin, data).tags if rng.random() < 0.5]
    names = {tag: b"n" * rng.choice([1, 110, 200, 17_000]) for tag in tags}
    arguments = (data, mask, struct.pack(f"{len(steps)}q", *steps), names)
    written = scanner.rewrite(*arguments)
    assert list(rows_in(written)) == [
        (step, names.get(tag, tag), *rest)
        for stays, step, (_, tag, *rest) in zip(mask, steps, before, strict=True)
        if stays
    ]
    assert written == twin.rewrite(*arguments)
    assert scanner.rewrite(data, None, None, names) == twin.rewrite(data, None, None, names)
    assert scanner.rewrite(data, b"\1" * len(mask), None, {b"absent": b"x"}) == data


@needs_c
def test_scanners_agree_where_a_length_outgrows_its_byte():
    tags = [b"t" * size for size in (1, *range(114, 123))]
    data = b"".join(scalar(tag.decode(), step) for tag in tags for step in (0, 1))
    for size in (1, 7, 8, *range(114, 123)):
        steps = struct.pack("4q", 0, 1, -1, 0) * (len(tags) // 2)
        arguments = (data, None, steps, dict.fromkeys(tags[size % 2 :], b"n" * size))
        assert _scanner.rewrite(*arguments) == twin.rewrite(*arguments)


@on_both
@pytest.mark.parametrize(
    ("data", "mask", "steps"),
    [
        (together(1, a=1, b=2), b"\1", None),
        (together(1, a=1, b=2), b"\1\1\1", None),
        (together(1, a=1, b=2), None, bytes(8)),
        (scalar("a", 1)[:-1], None, None),
        (scalar("abc", 1).replace(b"abc", b"abd"), None, None),
    ],
    ids=["short mask", "long mask", "few steps", "torn", "flipped"],
)
def test_rewriting_gives_no_new_checksum_to_other_bytes_than_were_meant(scanner, data, mask, steps):
    with pytest.raises(ValueError, match=r"checksum|rows|lengths"):
        scanner.rewrite(data, mask, steps, {b"abd": b"x"})


@on_both
def test_a_sieve_keeps_a_range_and_every_nth_row_of_its_forms(scanner):
    data = b"".join(scalar("a", s) + image("a", s, b"png") + scalar("b", s) for s in range(8))
    rows = scan(scanner, data).packed_rows
    sieves = [Sieve(1 << Form.SIMPLE, every=3, seen=2, last=8), Sieve(low=2, high=4), Sieve()]
    kept = scanner.sift(rows, b"\0" + b"\1" * 23, b"".join(SIEVE.pack(*s) for s in sieves))
    assert [list(kept[column::3]) for column in range(3)] == [
        [0, 0, 1, 0, 0, 1, 0, 1],
        [1] * 8,
        [0, 0, 1, 1, 1, 0, 0, 0],
    ]


@needs_c
@given(st.randoms(use_true_random=True))
def test_scanners_agree_on_sieves(rng):
    batch = scan(_scanner, b"".join(rng.choices(PLAIN_RECORDS, k=6)) * 5)
    mask = bytes(rng.random() < 0.8 for _ in range(len(batch.rows())))
    sieves = b"".join(
        SIEVE.pack(rng.getrandbits(16), -rng.randrange(9), *rng.choices(range(5), k=4))
        for _ in range(len(batch.tags) + 1)
    )
    arguments = (batch.packed_rows, mask, sieves)
    assert _scanner.sift(*arguments) == twin.sift(*arguments)
