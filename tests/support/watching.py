"""Drives `watch` one poll at a time, and compares its mirror with a repair."""

import json
import re

from support import files_under
from support.live import history_of
from tfrepair import check, repair
from tfrepair._base.options import options
from tfrepair._commands.watch.watcher import open_watcher


def watching(logs, out, overwrite=False, **chosen):
    return open_watcher(str(logs), str(out), options(**chosen), overwrite)


def actions(watcher):
    return [(line.action, line.run) for line in watcher.poll() if line.action != "finding"]


def repaired_history(logs, **chosen):
    repair(logs, logs.parent / "repaired", overwrite=True, **chosen)
    return history_of(logs.parent / "repaired")


def assert_is_the_repair(logs, out, **chosen):
    assert history_of(out) == repaired_history(logs, **chosen)
    assert check(out).ok
    listed = json.loads((out / ".tfrepair-manifest.json").read_text())["files"]
    assert set(listed) == set(files_under(out))


def as_written(path):
    return [int(number) for number in re.findall(r"\d+", path.name)]
