"""Runs the command as a user does."""

import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "tfrepair"]


def tfrepair(*arguments, env=None, **options):
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=300,
        env={**os.environ, **(env or {})},
        check=False,
        **options,
    )
    assert "Traceback" not in result.stderr, result.stderr
    return result
