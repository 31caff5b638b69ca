"""CSV and JSON Lines under the restart rule, and the way back to such files."""

import json
import random
from collections import Counter

import pytest
from support import ids
from support.imports import places, points, saved

import tfrepair


def as_csv(rows):
    names = sorted({name for row in rows for name in row})
    lines = [names, *([str(row.get(name, "")) for name in names] for row in rows)]
    return [",".join(cells) + "\n" for cells in lines]


def as_json_lines(rows):
    return ["", *(json.dumps(row) + "\n" for row in rows)]


@pytest.fixture(params=[as_csv, as_json_lines])
def repaired(request, tmp_path_factory):
    """Repairs a log of these rows. Gives the report, and the rows of each file by its suffix."""

    def repair(rows, **options):
        folder = tmp_path_factory.mktemp("table")
        header, *lines = request.param(rows)
        path = saved(folder, header + "".join(lines))
        report = tfrepair.repair(path, folder / "out", **options)
        row_of, files = dict(zip(lines, rows, strict=True)), {}
        for name in report.runs[0].outputs:
            text = (folder / name).read_text()
            assert text.startswith(header)
            files[name[4:]] = [row_of[line] for line in text[len(header) :].splitlines(True)]
            assert tfrepair.check(folder / name, **options).ok, name
        return report, files

    return repair


def training(steps, launch=0):
    return [{"step": s, "epoch": s // 100, "loss": 100 / s + launch / 1e4} for s in steps]


def passes(count, step_of, launches=False):
    """Each pass has 20 batches. The loss falls on through them all, or begins again with each."""
    return [
        {"step": step_of(e, b), "loss": 1 / (b + 1) + e / 1e4 if launches else 1 / (20 * e + b + 1)}
        for e in range(count)
        for b in range(20)
    ]


def test_a_plain_tail_is_dropped(repaired):
    old, new = training(range(10, 340, 10)), training(range(310, 500, 10), 1)
    report, files = repaired(old + new)
    assert files == {"": old[:30] + new}
    assert [cut.moved_to for cut in report.runs[0].cuts] == [None]


def test_a_tail_that_was_not_done_again_goes_to_a_branch(repaired):
    old, new = training(range(10, 400, 10)), training(range(310, 340, 10), 1)
    report, files = repaired(old + new)
    assert files == {"branch-1": old[30:], "": old[:30] + new}
    assert [cut.moved_to for cut in report.runs[0].cuts] == ["out.branch-1"]
    assert "aside in 'out.branch-1'" in report.findings[0].message


def test_rerun_drop_drops_a_branch_too(repaired):
    old, new = training(range(10, 400, 10)), training(range(310, 340, 10), 1)
    assert repaired(old + new, rerun="drop")[1] == {"": old[:30] + new}


def test_a_row_with_a_stray_value_is_set_aside_whole(repaired):
    validated = [{**row, "val_loss": row["loss"] + 1} for row in training(range(10, 400, 10))]
    stray = {"step": 0, "epoch": 0, "val_loss": 1.25, "test_acc": 0.5}
    report, files = repaired([*validated, stray])
    assert files == {"strays": [stray], "": validated}
    ((id, line),) = places(report)
    assert id == "strays" and line in (40, 41)


def test_a_validation_at_step_zero_does_not_make_the_next_resume_start_over(repaired):
    old, new = (
        [{**row, "val_loss": row["loss"] + 1} for row in training(steps, launch)]
        for launch, steps in enumerate((range(10, 340, 10), range(310, 500, 10)))
    )
    stray = {"step": 0, "epoch": 0, "val_loss": 1.25}
    report, files = repaired([*old, stray, *new])
    assert files == {"strays": [stray], "": old[:30] + new}
    assert [each.verdict for each in report.runs[0].verdicts] == ["first", "side", "resume"]


@pytest.mark.parametrize("count", [3, 12, 300])
@pytest.mark.parametrize("step_of", [lambda e, b: b, lambda e, b: e + b], ids=["batch", "sum"])
def test_a_step_that_goes_back_on_a_beat_is_one_history(repaired, count, step_of):
    rows = passes(count, step_of)
    report, files = repaired(rows)
    assert files == {"": rows}
    assert report.ok and len(report.findings) == 1


def test_a_beat_stays_one_history_as_event_files(tmp_path):
    path = saved(tmp_path, "".join(as_csv(passes(5, lambda e, b: b))))
    assert tfrepair.import_logs(path, tmp_path / "out").ok
    assert ids(tfrepair.check(tmp_path / "out")) == ["counter-reset"]
    assert len(points(tmp_path / "out")["."]["loss"]) == 100


def test_fit_in_a_loop_is_one_history(repaired):
    rows = [{"epoch": row["step"], "loss": row["loss"]} for row in passes(5, lambda e, b: b)]
    assert repaired(rows)[1] == {"": rows}


def test_trainings_of_equal_length_are_no_beat(repaired):
    rows = passes(4, lambda e, b: b, launches=True)
    names = ["attempt-1", "attempt-2", "attempt-3", ""]
    assert repaired(rows)[1] == {name: rows[20 * n : 20 * n + 20] for n, name in enumerate(names)}


@pytest.mark.parametrize("checkpoints", [range(0, 2400, 200), [0, *[200] * 12]], ids=len)
def test_regular_resumes_are_no_beat(repaired, checkpoints):
    launches = [training(range(at + 10, at + 250, 10), n) for n, at in enumerate(checkpoints)]
    kept = repaired([row for rows in launches for row in rows])[1][""]
    assert [row["step"] for row in kept] == list(range(10, checkpoints[-1] + 250, 10))


def test_cuts_and_verdicts_point_at_their_lines(tmp_path):
    lines = as_csv(training(range(10, 340, 10)) + training(range(310, 500, 10), 1))
    (run,) = tfrepair.check(saved(tmp_path, "".join(lines))).runs
    offsets = [each.offset for each in (*run.verdicts, *run.cuts)]
    assert offsets == [len("".join(lines[:line])) for line in (1, 34, 31)]


def test_treat_can_keep_a_table_whole_but_not_name_a_launch(repaired):
    rows = training(range(10, 340, 10)) + training(range(310, 500, 10), 1)
    assert repaired(rows, treat={"*": "side"})[1] == {"": rows}
    for treat, cause in ({"log.*": "rerun"}, "share one file"), ({"typo": "side"}, "matches no"):
        with pytest.raises(tfrepair.TfrepairError, match=cause):
            repaired(rows, treat=treat)


def messy_job(rng):
    """Launches that resume, start over or only test. Every row's value is its own."""
    rows, reached, is_sparse = [], 0, rng.random() < 0.7
    for launch in range(rng.randint(2, 6)):
        first = rng.choice([0, *[rng.randint(0, reached)] * 3])
        reached = first + rng.randint(1, 30)
        for count in range(first + 1, reached + 1):
            loss = 1 / count + launch / 1e6
            if not is_sparse:
                rows.append({"epoch": count - 1, "loss": loss})
                continue
            rows.append({"step": 10 * count, "epoch": count // 5, "loss": loss})
            if count % 5 == 0:
                rows.append({"step": 10 * count, "epoch": count // 5, "val_loss": loss + 1})
        if is_sparse and rng.random() < 0.3:
            rows.append({"step": 0, "epoch": 0, rng.choice(["val_loss", "test"]): launch + 0.5})
    return rows


@pytest.mark.parametrize("seed", range(25))
def test_a_row_is_in_one_file_unless_the_report_says_it_was_dropped(repaired, seed):
    rows = messy_job(random.Random(seed))
    report, files = repaired(rows)
    written = Counter(id(row) for each in files.values() for row in each)
    assert set(written.values()) == {1}
    lost = Counter(name for row in rows if id(row) not in written for name in row)
    dropped = sum(
        (Counter(cut.points) for cut in report.runs[0].cuts if not cut.moved_to), Counter()
    )
    for name in ("loss", "val_loss", "test"):
        assert lost[name] == dropped[name]
