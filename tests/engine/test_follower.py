"""A follower that is fed a log in pieces ends where one pass over the whole log does."""

import random
import shutil

import pytest
from support import JOBS, name_of
from support.live import append, steps
from support.logs import record, scalar, version, write_attempt, write_file
from support.simulate import frame
from tensorboard.compat.proto.event_pb2 import Event

from tfrepair import TfrepairError, check
from tfrepair._base.options import options
from tfrepair._engine import live_files
from tfrepair._engine.follower import Follower
from tfrepair._storage.local import LocalReader


class Following:
    def __init__(self, folder, **chosen):
        self.folder, self.plans = folder, {}
        self.follower = Follower(str(folder), options(**chosen))

    def poll(self):
        changes = self.follower.poll()
        assert not changes.failed
        self.plans.update((plan.run.name, plan) for plan in changes.changed)
        for name in changes.vanished:
            del self.plans[name]
        return changes

    def assert_as_one_pass(self):
        self.poll()
        fresh, report = Following(self.folder), check(self.folder)
        fresh.poll()
        assert [self.plans[run.name].report for run in report.runs] == list(report.runs)
        found = [finding for run in report.runs for finding in self.plans[run.name].findings]
        assert found == list(report.findings)
        assert self.contents() == fresh.contents()

    def contents(self):
        return {name: bytes_of(plan) for name, plan in self.plans.items()}


def bytes_of(plan):
    return b"".join(chunk for output in plan.outputs for chunk in output.chunks())


@pytest.fixture
def no_holding(monkeypatch):
    monkeypatch.setattr(live_files, "HOLE_SECONDS", 0)


@pytest.mark.parametrize("job", JOBS, ids=name_of)
def test_real_logs_in_pieces(job, tmp_path, no_holding):
    following, chance = Following(tmp_path), random.Random(1)
    for source in sorted((job / "logs").rglob("*tfevents*"), key=name_of):
        data = source.read_bytes()
        path = write_file(tmp_path, name=source.relative_to(job / "logs"))
        cuts = sorted(chance.randint(0, len(data)) for _ in range(4))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            append(path, data[start:end])
            following.poll()
    following.assert_as_one_pass()


@pytest.mark.parametrize("seed", range(12))
def test_damaged_logs_in_pieces(seed, tmp_path, no_holding):
    chance = random.Random(seed)
    nested = record(Event(wall_time=1, graph_def=steps(900, 903)))
    faults = [bytes(70), b"stray text\n", frame(b"\xff\xff"), scalar("loss", 0)[:20]]
    data = version() + b"".join(
        scalar("loss", step)
        + nested * (step % 7 == 0)
        + b"".join(chance.sample(faults, chance.choice([0, 0, 0, 1, 2])))
        for step in range(60)
    )
    path, following = write_file(tmp_path), Following(tmp_path)
    while data:
        size = chance.randint(1, 150)
        append(path, data[:size])
        data = data[size:]
        following.poll()
    following.assert_as_one_pass()


def test_only_new_bytes_are_read(tmp_path, monkeypatch):
    path = write_file(tmp_path / "a", version(), steps(0, 5000))
    write_file(tmp_path / "b", version(), steps(0, 5000))
    following = Following(tmp_path)
    following.poll()
    sizes, read_into = [], LocalReader.read_into

    def counting(reader, buffer, start, size):
        sizes.append(size)
        read_into(reader, buffer, start, size)

    monkeypatch.setattr(LocalReader, "read_into", counting)
    assert following.poll() == following.poll() == ([], [], {}) and not sizes
    append(path, steps(5000, 5010))
    assert [plan.run.name for plan in following.poll().changed] == ["a"]
    assert sum(sizes) < 1500


def test_the_index_does_not_grow_with_polls_and_old_plans_stay_valid(tmp_path):
    path, following = write_file(tmp_path, version(), steps(0, 1)), Following(tmp_path)
    (first,) = following.poll().changed
    for step in range(1, 400):
        append(path, steps(step, step + 1))
        following.poll()
    assert len(following.plans["."].outputs[0].files[0].spans) < 70
    assert first.outputs[0].tallies()[b"loss"].points == 1
    assert bytes_of(first) == version() + steps(0, 1)
    following.assert_as_one_pass()


@pytest.mark.parametrize("after", [b"", steps(20, 30)], ids=["at the end", "in the middle"])
def test_zeros_are_waited_for(after, tmp_path, monkeypatch):
    monkeypatch.setattr(live_files, "HOLE_SECONDS", 3600)
    head, late = version() + steps(0, 10), steps(10, 20)
    path, following = write_file(tmp_path, head), Following(tmp_path)
    following.poll()
    append(path, bytes(len(late)) + after)
    following.poll()
    assert following.contents() == {".": head}
    with path.open("r+b") as file:
        file.seek(len(head))
        file.write(late)
    following.poll()
    assert following.contents() == {".": head + late + after}


def test_zeros_that_stay_are_passed_and_may_still_be_filled(tmp_path, no_holding):
    head, late, after = version() + steps(0, 10), steps(10, 20), steps(20, 90)
    path, following = write_file(tmp_path, head), Following(tmp_path)
    following.poll()
    append(path, bytes(len(late)) + after)
    following.assert_as_one_pass()
    path.write_bytes(head + late + after + steps(90, 91))
    following.assert_as_one_pass()


def test_files_that_shrink_are_rewritten_or_vanish(tmp_path):
    path, following = write_file(tmp_path / "a", version(), steps(0, 50)), Following(tmp_path)
    write_attempt(tmp_path / "b", range(10), 0)
    for content in (steps(0, 20), steps(100, 200), steps(200, 300)):
        following.assert_as_one_pass()
        path.write_bytes(version() + content)
    following.assert_as_one_pass()
    shutil.rmtree(tmp_path / "a")
    assert following.poll().vanished == ["a"]


def test_a_file_in_a_folder_that_was_empty_is_found(tmp_path):
    write_attempt(tmp_path / "a", range(10), 0)
    (tmp_path / "deep/er").mkdir(parents=True)
    following = Following(tmp_path, run="deep/*")
    assert not any(following.poll().changed for _ in range(3))
    write_attempt(tmp_path / "deep/er", range(10), 0)
    assert [plan.run.name for plan in following.poll().changed] == ["deep/er"]


def test_a_path_that_goes_missing_takes_no_run_with_it(tmp_path):
    write_attempt(tmp_path / "logs/a", range(10), 0)
    following = Following(tmp_path / "logs")
    following.poll()
    (tmp_path / "logs").rename(tmp_path / "away")
    with pytest.raises(TfrepairError, match="No such file"):
        following.poll()
    (tmp_path / "away").rename(tmp_path / "logs")
    assert not following.poll().vanished
