"""Tries the tfrepair that is installed for this Python, on any system and with no other package.

Usage: python .ci/smoke.py C|Python, naming the scanner that the install should have.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

CORPUS = Path(__file__).resolve().parent.parent / "tests" / "corpus"
LOGS = CORPUS / "jobs" / "corrupt_middle" / "logs"
COMMAND = Path(sysconfig.get_path("scripts")) / "tfrepair"


def tfrepair(*arguments, exits_with=0, **variables):
    done = subprocess.run(
        [COMMAND, *arguments], env={**os.environ, **variables}, capture_output=True
    )
    assert done.returncode == exits_with, (arguments, done.returncode, done.stderr)
    return done.stdout


def files_under(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def try_commands(scanner, out):
    assert f"scanner: {scanner}".encode() in tfrepair("--version")
    assert b"repair" in tfrepair("--help")
    assert b"orphaned-steps" in tfrepair("check", LOGS, exits_with=1)

    repair = "repair", LOGS, "--format", "json", "-o"
    report = tfrepair(*repair, out / "clean")
    assert report == tfrepair(*repair, out / "by-twin", TFREPAIR_SCANNER="python")
    assert files_under(out / "clean") == files_under(out / "by-twin") != {}
    tfrepair("check", out / "clean")

    for command, source, *options in (
        ("export", LOGS),
        ("fixtures", LOGS),
        ("edit", LOGS, "--thin", "2"),
        ("import", CORPUS / "imports" / "history.csv"),
    ):
        tfrepair(command, source, "-o", out / command, *options)
        assert files_under(out / command), command


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        try_commands(sys.argv[1], Path(scratch))
    print(f"{COMMAND} works, with the {sys.argv[1]} scanner")
