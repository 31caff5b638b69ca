"""A zip or tar archive as PATH gives what its unpacked folder gives."""

import shutil
import subprocess
import tarfile
import zipfile

import pytest
from support import CORPUS, cli, files_under
from support.logs import steps_in, write_attempt

import tfrepair
from tfrepair import TfrepairError

LOGS = CORPUS / "jobs/add_scalars_children/logs"


@pytest.fixture
def repaired(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tfrepair.repair(LOGS, "repaired")
    return files_under(tmp_path / "repaired")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_a_plain_archive_is_a_path(kind, repaired, tmp_path):
    tfrepair.repair(shutil.make_archive("logs", kind, LOGS), "out")
    assert files_under(tmp_path / "out") == repaired


@pytest.mark.parametrize("path", ["zip://logs::j.zip", "zip://logs/::file://{top}/j.zip"])
def test_a_folder_inside_an_archive(path, repaired, tmp_path):
    shutil.make_archive("j", "zip", LOGS.parent)
    tfrepair.repair(path.format(top=tmp_path), "out")
    assert files_under(tmp_path / "out") == repaired


@pytest.mark.parametrize("path", ["j.tgz", "tar://::j.tgz", "tar://.::j.tgz"])
def test_a_tar_of_the_current_folder(path, repaired, tmp_path):
    subprocess.run(["tar", "czf", "j.tgz", "-C", LOGS, "."], check=True)
    result = cli.tfrepair("repair", path, "-o", "out")
    assert result.returncode == 0, result.stderr
    assert files_under(tmp_path / "out") == repaired


def test_zips_as_windows_and_macos_make_them(repaired, tmp_path):
    with zipfile.ZipFile("j.zip", "w") as archive:
        for name, data in files_under(LOGS).items():
            archive.writestr(name.replace("/", "\\"), data)
            archive.writestr(f"__MACOSX/._{name}", b"\0\5\x16\7")
    assert len(tfrepair.repair("j.zip", "out").findings) == len(tfrepair.check(LOGS).findings)
    assert files_under(tmp_path / "out") == repaired


def test_no_name_in_an_archive_leads_out_of_out(tmp_path):
    file = write_attempt(tmp_path / "logs", range(3), at=0)
    with tarfile.open(tmp_path / "j.tar", "w") as archive:
        archive.add(file, f"a/{file.name}")
        archive.add(file, f"../up/{file.name}")
    report = tfrepair.repair(tmp_path / "j.tar", tmp_path / "out")
    assert "ambiguous" in report.findings[0].message
    assert steps_in(tmp_path / "out/a") == [0, 1, 2]
    assert not (tmp_path / "up").exists()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_that_is_cut_short_is_refused(kind, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "logs", kind, LOGS)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 1024 * 512])
    with pytest.raises(TfrepairError, match=f"{archive.name}: the archive cannot be unpacked"):
        tfrepair.check(archive)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["repair", "j.zip", "--in-place"], "use -o OUT"),
        (["repair", "j.zip", "-o", "zip://out::j.zip"], "can only be read"),
        (["repair", "j.zip", "-o", ".", "--overwrite"], "holds the input"),
        (["check", "zip://other::j.zip"], "holds no file or folder 'other'"),
    ],
)
def test_bad_usage_says_why(arguments, message, tmp_path):
    shutil.make_archive(tmp_path / "j", "zip", LOGS)
    result = cli.tfrepair(*arguments, cwd=tmp_path)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
