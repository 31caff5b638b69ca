"""Gives an end to the commands that have none, so that they can be timed.

`serve LOG [ROUTE]` loads the log and answers one request. `watch LOG OUT` fills the mirror, and
`new-point LOG OUT` then prints the CPU time of a poll that finds a new point in the run `live`.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener


def serve(log, route="/data/runs"):
    words = [sys.executable, "-m", "tfrepair", "serve", log, "--port", "0"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            build_opener(ProxyHandler({})).open(url + route).read()
        finally:
            server.terminate()


def _watcher(log, out):
    from tfrepair._base.options import options
    from tfrepair._commands.watch.watcher import open_watcher

    return open_watcher(log, out, options(), False)


def watch(log, out):
    with _watcher(log, out) as watcher:
        if errors := [action for action in watcher.poll() if action.action in ("error", "wait")]:
            sys.exit(errors[0].message)


def new_point(log, out):
    from records import EPOCH, event, simple_value

    (live,) = Path(log, "live").iterdir()
    costs = []
    with _watcher(log, out) as watcher:
        list(watcher.poll())
        for step in range(21, 31):
            with open(live, "ab") as file:
                file.write(event(EPOCH + step, step, simple_value(b"loss")))
            began = time.process_time()
            while not list(watcher.poll()):  # a quiet file is not looked at in every poll
                time.sleep(0.1)
                began = time.process_time()
            costs.append(time.process_time() - began)
    print(statistics.mean(costs))


if __name__ == "__main__":
    {"serve": serve, "watch": watch, "new-point": new_point}[sys.argv[1]](*sys.argv[2:])
