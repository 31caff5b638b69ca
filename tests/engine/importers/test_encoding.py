"""Logs that are not ASCII."""

import pytest
from support import ids
from support.cli import tfrepair as run
from support.imports import places, points, saved

import tfrepair
from tfrepair._engine.importers import text


def log_of(tag):
    return f"epoch,{tag}\r\n0,1.5\r\n1,1.25\r\n"


def expected(tag):
    return {".": {tag: [(0, 1.5), (1, 1.25)]}}


@pytest.mark.parametrize(
    "tag", ["pérdida", "потери", "損失", "손실", "Δloss", "loss (°C)", "Δ", "cost€", "ÄÖÜ", "≤→∞"]
)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode_needs_no_option_and_gets_no_note(tmp_path, tag, encoding):
    path = saved(tmp_path, log_of(tag).encode(encoding))
    assert points(path) == expected(tag)
    assert ids(tfrepair.check(path)) == []


def test_the_windows_code_page_is_assumed_with_a_note(tmp_path):
    path = saved(tmp_path, "epoch,pérdida,phase\n0,1.5,€\n1,1.2,café".encode("cp1252"))
    assert points(path)["."]["phase"] == [(0, "€"), (1, "café")]
    note = tfrepair.check(path).findings[0]
    assert (note.id, note.severity) == ("assumed-encoding", "info")
    assert "cp1252" in note.message


@pytest.mark.parametrize("tag", ["µ", "é", "±", "ÄÖÜ", "cost€"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_short_name_in_the_windows_code_page_is_not_taken_for_utf_16(tmp_path, tag, newline):
    path = saved(tmp_path, log_of(tag).replace("\r\n", newline).encode("cp1252"))
    assert points(path) == expected(tag)


def test_a_file_whose_last_byte_alone_is_not_ascii(tmp_path):
    path = saved(tmp_path, "epoch,loss,phase\n0,1.5,a\n1,1.2,café".encode("cp1252"))
    assert points(path)["."]["phase"][-1] == (1, "café")


@pytest.mark.parametrize(("tag", "encoding"), [("потери", "cp1251"), ("損失", "Shift-JIS")])
def test_another_encoding_is_noted_until_it_is_named(tmp_path, tag, encoding):
    path = saved(tmp_path, log_of(tag).encode(encoding))
    assert ids(tfrepair.check(path)) == ["assumed-encoding"]
    assert points(path, encoding=encoding) == expected(tag)
    assert ids(tfrepair.repair(path, tmp_path / "clean.csv", encoding=encoding)) == []
    assert (tmp_path / "clean.csv").read_bytes() == path.read_bytes()


def test_a_wrong_guess_changes_no_byte_of_a_repaired_file(tmp_path):
    path = saved(tmp_path, log_of("損失").encode("cp932"))
    tfrepair.repair(path, tmp_path / "clean.csv")
    assert (tmp_path / "clean.csv").read_bytes() == path.read_bytes()


def test_a_line_of_junk_costs_only_itself(tmp_path):
    path = saved(tmp_path, log_of("loss").encode().replace(b"\n1,", b"\n\x81\x8d\xff\n1,"))
    assert points(path) == expected("loss")
    assert ("malformed-line", 3) in places(tfrepair.check(path))


@pytest.mark.parametrize("tail", ["2,проверка".encode()[:-1], bytes(4096), b"\x81\xff\n"], ids=len)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_damage_below_does_not_change_how_the_names_read(tmp_path, encoding, tail):
    path = saved(tmp_path, log_of("pérdida").encode(encoding) + tail)
    assert points(path) == expected("pérdida")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_end_of_the_sample_may_fall_inside_a_character(tmp_path, monkeypatch, encoding):
    rows = "".join(f"{epoch},0.123456789,проверка 🔥\n" for epoch in range(20))
    path = saved(tmp_path, f"epoch,loss,phase\n{rows}".encode(encoding))
    for size in range(400, 500, 4):
        monkeypatch.setattr(text, "_HEAD", size)
        assert points(path)["."]["phase"][0] == (0, "проверка 🔥")


def test_bad_bytes_beyond_the_sample_are_noted_with_their_line(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_HEAD", 16)
    path = saved(tmp_path, "epoch,phase\n0,warm\n1,café\n".encode("cp1252"))
    assert places(tfrepair.check(path)) == [("assumed-encoding", 3)]


@pytest.mark.parametrize("name", ["klingon", "base64", "cp037", "\0"])
def test_what_is_no_encoding_is_refused(tmp_path, name):
    with pytest.raises(tfrepair.TfrepairError, match="--encoding takes a name"):
        tfrepair.check(saved(tmp_path, log_of("loss")), encoding=name)


def test_the_option_reaches_the_importer(tmp_path):
    path = saved(tmp_path, log_of("потери").encode("cp1251"))
    assert run("import", path, "-o", tmp_path / "out", "--encoding", "cp1251").returncode == 0
    assert points(tmp_path / "out") == expected("потери")
