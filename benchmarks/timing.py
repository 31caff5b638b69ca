"""Times whole processes side by side, on logs that are written for the purpose."""

import math
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import tensorboard_data_server

HERE = Path(__file__).parent
TFREPAIR = str(Path(sys.executable).with_name("tfrepair"))
_LOADED = b"Finished load cycle"
_ENOUGH_SECONDS = 6  # a command that has taken this long in all gets no more turns
_MAX_CPU_SECONDS = 150


class Log(NamedTuple):
    shape: str  # one of those in logs.py
    size: int


class Command(NamedTuple):
    words: tuple[str, ...]  # LOG and OUT stand for the input and a fresh output folder
    env: tuple[tuple[str, str], ...] = ()
    times_itself: bool = False  # it prints the seconds that count


class Timing(NamedTuple):
    """All are NaN for a command that failed."""

    seconds: float  # wall time, unless the benchmark was asked for CPU time
    cpu: float
    megabytes: float

    def __str__(self):
        return "failed" if math.isnan(self.seconds) else f"{self.seconds:.2f} s"

    @property
    def memory(self):
        return f"{self.megabytes:.0f} MB"

    def against(self, peer):
        return f"{self} ({peer.seconds / self.seconds:.1f}x)"


def tfrepair(arguments):
    return Command((TFREPAIR, *arguments.split()))


def python(code):
    return Command((sys.executable, "-c", "import sys; " + code, "LOG"))


def service(arguments):
    return Command((sys.executable, str(HERE / "services.py"), *arguments.split()))


_FLAGS = "--logdir LOG --host 127.0.0.1 --port 0 --reload once --checksum -v --die-after-stdin"
SERVER = Command((tensorboard_data_server.server_binary(), *_FLAGS.split()))


class Bench:
    def __init__(self, scratch, *, repeat, scale, cpu, only):
        self._scratch, self._repeat = scratch, repeat
        self._scale, self._cpu, self._only = scale, cpu, only
        self._timings = {}
        self.failures = 0

    def wants(self, *labels):
        """Whether the row with these labels has all the words that were asked for."""
        text = " ".join(labels).lower().replace("`", "")
        return all(word.lower() in text for word in self._only)

    def compare(self, log, *commands, once=False):
        """Each command's median. They take turns, so that a busy moment hurts them alike.

        What an earlier table has timed is not timed again.
        """
        taken = {command: [] for command in commands if (log, command) not in self._timings}
        if taken:
            folder, size = self._scratch / "log", max(round(log.size * self._scale), 2)
            # In another process, because a child's peak memory counts its parent's at the fork.
            words = [sys.executable, HERE / "logs.py", log.shape, str(size), folder]
            subprocess.run(words, check=True)
            for _ in range(1 if once else self._repeat):
                for command, timings in taken.items():
                    if sum(timing.seconds for timing in timings) < _ENOUGH_SECONDS:
                        timings.append(self._time(command, folder))
            shutil.rmtree(folder)
        for command, timings in taken.items():
            medians = map(statistics.median, zip(*timings, strict=True))
            self._timings[log, command] = Timing(*medians)
        return [self._timings[log, command] for command in commands]

    def _time(self, command, log):
        out = self._scratch / "out"
        places = {"LOG": str(log), "OUT": str(out)}
        words = [re.sub("^(LOG|OUT)", lambda found: places[found[0]], w) for w in command.words]
        out.mkdir()
        with tempfile.TemporaryFile() as stdout:
            seconds, usage, trouble = _run(words, command, stdout)
            cpu = usage.ru_utime + usage.ru_stime
            if command.times_itself and not trouble:
                stdout.seek(0)
                seconds = cpu = float(stdout.read())
        shutil.rmtree(out)
        if trouble:
            self.failures += 1
            print(f"{' '.join(words)} failed: {trouble}", file=sys.stderr)
            return Timing(math.nan, math.nan, math.nan)
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        return Timing(cpu if self._cpu else seconds, cpu, peak)


def _run(words, command, stdout):
    """The wall time, the resources used, and what went wrong, if anything did."""
    began = time.perf_counter()
    with subprocess.Popen(
        words,
        env={**os.environ, **dict(command.env)},
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (_MAX_CPU_SECONDS,) * 2),
    ) as process:
        said = [b""]
        while _LOADED not in said[-1] and (line := process.stderr.readline()):
            said.append(line)
        loaded = time.perf_counter()
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
        ended = time.perf_counter()
    code, text = os.waitstatus_to_exitcode(status), b"".join(said).decode(errors="replace")
    if command is SERVER:
        return loaded - began, usage, None if _LOADED in said[-1] else f"status {code}\n{text}"
    findings_only = code == 1 and words[1] == "check" and "Traceback" not in text
    return ended - began, usage, f"status {code}\n{text}" if code and not findings_only else None
