"""What TensorBoard's loaders do when a file changes under them. `watch` is built on this."""

import os
import shutil

import pytest
from support.live import append, multifile_loader, python_loader, rust_loader, steps
from support.logs import version, write_file

pytestmark = pytest.mark.slow

LATER = "events.out.tfevents.1700000001.host"
OLD, NEW, FROM_OLD_OFFSET = [1, 2, 3, 4, 5, 6], [11, 12], [14, 15]


def shrinks_and_grows(path, reload):
    os.truncate(path, len(version() + steps(1, 4)))
    reload()
    append(path, steps(11, 16))


def is_replaced(path, reload):
    write_file(path.parent, version(), steps(1, 4), steps(11, 16), name="next").replace(path)


def vanishes(path, reload):
    write_file(path.parent, version(), steps(11, 13), name=LATER)
    path.unlink()


def is_emptied(path, reload):
    write_file(path.parent, version(), steps(11, 13), name=LATER)
    write_file(path.parent, version(), name="next").replace(path)


def folder_vanishes(path, reload):
    shutil.rmtree(path.parent)
    reload()
    write_file(path.parent, version(), steps(11, 13))


def is_torn(path, reload):
    append(path, steps(11, 13)[:20])
    reload()
    append(path, steps(11, 13)[20:])


# What the Rust server, the Python loader and the Python loader with --reload_multifile then show.
SHOWN = {
    shrinks_and_grows: [OLD + FROM_OLD_OFFSET] * 3,
    is_replaced: [OLD, OLD + FROM_OLD_OFFSET, OLD + FROM_OLD_OFFSET],
    vanishes: [OLD + NEW, OLD, OLD + NEW],
    is_emptied: [OLD + NEW] * 3,
    folder_vanishes: [NEW] * 3,
    is_torn: [OLD + NEW] * 3,
}


@pytest.mark.parametrize("change", SHOWN)
def test_a_running_loader(change, tmp_path):
    shown = []
    for loader in (rust_loader, python_loader, multifile_loader):
        logdir = tmp_path / loader.__name__
        path = write_file(logdir / "run", version(), steps(1, 7))
        with loader(logdir) as reload:
            reload()
            change(path, reload)
            reload()
            shown.append([step for step, _ in reload()["run"]["loss"]])
    assert shown == SHOWN[change]
