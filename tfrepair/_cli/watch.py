import signal
import time
from typing import TYPE_CHECKING, Annotated

import typer

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import one_of, options
from tfrepair._cli import shared
from tfrepair._cli.reading import Reading, with_reading
from tfrepair._cli.terminal import paint, show, show_json
from tfrepair._storage.urls import shown

if TYPE_CHECKING:
    from tfrepair._commands.watch.mirror import Action

LOG_VERSION = 1
_MAX_INTERVAL = 24 * 3600
_COLOURS = {"error": "red", "wait": "yellow", "finding": "yellow", "rewrite": "cyan"}

Interval = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="The pause between polls.  [default: 1 to 5]"),
]


class _Terminated(BaseException):
    """SIGTERM is how a service is asked to stop, so it is no failure."""


@with_reading(without=("scheduler", "step_column", "encoding"))
def command(
    reading: Reading,
    path: shared.Path,
    out: shared.Out = None,
    overwrite: shared.Overwrite = False,
    format: shared.Format = "text",
    interval: Interval = None,
) -> None:
    """Keep a clean mirror of a live log directory, for a running TensorBoard."""
    from tfrepair._commands.watch.mirror import Action
    from tfrepair._commands.watch.watcher import open_watcher

    as_json = one_of("--format", format, ("text", "json")) == "json"
    chosen = options(**reading)
    out = shared.needs_out(out)
    if interval is not None and not 0 < interval <= _MAX_INTERVAL:
        raise TfrepairError(f"--interval must be above 0 and at most {_MAX_INTERVAL:,} seconds")
    try:
        signal.signal(signal.SIGTERM, _terminate)
        with open_watcher(path, out, chosen, overwrite) as watcher:
            _log(Action("start", None, f"mirroring {shown(path)} to {shown(out)}"), as_json)
            for action in watcher.run(interval):
                _log(action, as_json)
    except _Terminated:
        _log(Action("stop", None, "asked to by SIGTERM"), as_json)


def _terminate(number: int, frame: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    raise _Terminated


def _log(line: "Action", as_json: bool) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    if as_json:
        fields = {"action": line.action, "run": line.run, "bytes": line.size}
        show_json({"version": LOG_VERSION, "time": now, **fields, "message": line.message})
        return
    run = "" if line.run is None else f"{paint(line.run, bold=True)}: "
    show(f"{now} {paint(f'{line.action:7}', _COLOURS.get(line.action))} {run}{paint(line.message)}")
