"""Times whole processes side by side, and prints Markdown tables.

    python benchmarks/run.py [SUITE...] [--repeat N] [--scratch FOLDER]

The commands of a row take turns, so that a busy moment hurts them alike. Each figure is a median.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import tensorboard_data_server

TFREPAIR = str(Path(sys.executable).with_name("tfrepair"))
LOADED = b"Finished load cycle"


class Command(NamedTuple):
    words: list[str]  # LOG and OUT stand for the input and a fresh output folder
    env: tuple[tuple[str, str], ...] = ()
    once: bool = False  # too slow to repeat


class Timing(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s"

    def against(self, peer):
        return f"{self} ({peer.seconds / self.seconds:.1f}x)"


def tfrepair(arguments, **options):
    return Command([TFREPAIR, *arguments.split()], **options)


def python(code, **options):
    return Command([sys.executable, "-c", "import sys; " + code, "LOG"], **options)


SERVER_FLAGS = (
    "--logdir LOG --host 127.0.0.1 --port 0 --reload once --checksum -v --die-after-stdin"
)
SERVER = Command([tensorboard_data_server.server_binary(), *SERVER_FLAGS.split()])
CHECK, REPAIR = tfrepair("check LOG"), tfrepair("repair LOG -o OUT")
COPY = Command(["cp", "-r", "LOG", "OUT"])
TBPARSE = python("import tbparse; tbparse.SummaryReader(sys.argv[1]).scalars", once=True)
ACCUMULATOR = python(
    "from tensorboard.backend.event_processing.event_accumulator import EventAccumulator; "
    "EventAccumulator(sys.argv[1], {'scalars': 0}).Reload()",
    once=True,
)
BARE_CSV = python(
    "import csv\nrows = csv.reader(open(sys.argv[1] + '/history.csv')); next(rows)\n"
    "for row in rows: [float(cell) for cell in row]"
)


class Bench:
    def __init__(self, scratch, repeat):
        self.scratch, self.repeat = scratch, repeat

    def compare(self, log_name, *commands):
        log = self.scratch / log_name
        # In another process, because a child's peak memory counts its parent's at the fork.
        subprocess.run(
            [sys.executable, Path(__file__).with_name("logs.py"), log_name, log], check=True
        )
        timings = [[] for _ in commands]
        for turn in range(self.repeat):
            for command, taken in zip(commands, timings, strict=True):
                if not (turn and command.once):
                    taken.append(self.time(command, log))
        shutil.rmtree(log)
        return [Timing(*map(statistics.median, zip(*taken, strict=True))) for taken in timings]

    def time(self, command, log):
        out = self.scratch / "out"
        places = {"LOG": str(log), "LOG/history.csv": str(log / "history.csv"), "OUT": str(out)}
        words = [places.get(word, word) for word in command.words]
        began = time.perf_counter()
        with subprocess.Popen(
            words,
            env={**os.environ, **dict(command.env)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            said = b""
            while LOADED not in said and (line := process.stderr.readline()):
                said += line
            loaded = time.perf_counter()
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
            ended = time.perf_counter()
        succeeded = (
            LOADED in said if command is SERVER else os.waitstatus_to_exitcode(status) in (0, 1)
        )
        if not succeeded or b"Traceback" in said:
            sys.exit(f"{' '.join(words)} failed:\n{said.decode()}")
        shutil.rmtree(out, ignore_errors=True)
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Timing((loaded if command is SERVER else ended) - began, peak)


def speed(bench):
    yield "Log", "Rust server", "`check`", "`repair`", "`cp -r`"
    for name, title in {
        "scalars-10m": "10 million scalars, one resume",
        "tensors-10m": "The same as TF2 tensor scalars",
        "images": "1 GB of 200 kB images",
        "runs": "2,000 runs of 1,000 events",
    }.items():
        server, check, repair, copy = bench.compare(name, SERVER, CHECK, REPAIR, COPY)
        yield title, server, check.against(server), repair.against(server), copy


def memory(bench):
    yield "Peak memory", "`check`", "`repair`"
    for millions in (1, 10, 100):
        timings = bench.compare(f"scalars-{millions}m", CHECK, REPAIR)
        yield f"{millions} million scalars", *(f"{t.megabytes:.0f} MB ({t})" for t in timings)


def peers(bench):
    yield "1 million scalars", "Time (against tbparse)", "Peak memory"
    commands = {
        "tbparse": TBPARSE,
        "EventAccumulator": ACCUMULATOR,
        "Rust server": SERVER,
        "`check`, Python twin": CHECK._replace(env=(("TFREPAIR_SCANNER", "python"),), once=True),
        "`check`": CHECK,
        "`read(...).to_pandas()`": python(
            "import tfrepair; tfrepair.read(sys.argv[1]).to_pandas()"
        ),
        "`export --to csv`": tfrepair("export LOG -o OUT --to csv"),
        "`export --to parquet`": tfrepair("export LOG -o OUT --to parquet"),
    }
    timings = bench.compare("scalars-1m", *commands.values())
    for title, timing in zip(commands, timings, strict=True):
        yield title, timing.against(timings[0]), f"{timing.megabytes:.0f} MB"


def others(bench):
    yield "Work", "Time", "Peak memory", "Beside it"
    imports = python("import typer, numpy")
    drop = tfrepair("edit LOG -o OUT --drop-kind images")
    convert = tfrepair("import LOG/history.csv -o OUT")
    for title, log, command, peer_title, peer in (
        ("`check`, 2,000 events", "small", CHECK, "`import typer, numpy`", imports),
        ("`edit --drop-kind images`, 1 GB", "images", drop, "`check`", CHECK),
        ("`import`, a million rows of CSV", "csv", convert, "`csv.reader` and `float`", BARE_CSV),
    ):
        ours, theirs = bench.compare(log, command, peer)
        ratio = f"{ours.seconds / theirs.seconds:.2f} times {peer_title} ({theirs})"
        yield title, ours, f"{ours.megabytes:.0f} MB", ratio
    formats = ("csv", "parquet")
    exports = [tfrepair(f"export LOG -o OUT --to {to}", once=True) for to in formats]
    for to, timing in zip(formats, bench.compare("scalars-10m", *exports), strict=True):
        yield f"`export --to {to}`, 10 million scalars", timing, f"{timing.megabytes:.0f} MB", ""


def damage(bench):
    yield "`check` across 1 GB of", "Time", "Peak memory"
    for name, title in {"zeros": "Zeros", "noise": "Noise", "headers": "False headers"}.items():
        (timing,) = bench.compare(name, CHECK)
        yield title, timing, f"{timing.megabytes:.0f} MB"


SUITES = {suite.__name__: suite for suite in (speed, memory, peers, others, damage)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--scratch", default="/dev/shm", help="a RAM disk with 12 GB free")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    # As pip leaves an install; an editable one may have no bytecode yet.
    compileall.compile_dir(Path(find_spec("tfrepair").origin).parent, quiet=1)
    subprocess.run([TFREPAIR, "--version"], check=True)
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        bench = Bench(Path(scratch), arguments.repeat)
        for name in arguments.suites or SUITES:
            for index, cells in enumerate(SUITES[name](bench)):
                line = f"| {' | '.join(map(str, cells))} |"
                print(line if index else f"\n{line}\n{'|---' * len(cells)}|", flush=True)


if __name__ == "__main__":
    main()
