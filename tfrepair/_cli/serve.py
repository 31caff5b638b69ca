import time
from typing import Annotated

import typer

from tfrepair._cli import shared
from tfrepair._cli.fixtures import Samples
from tfrepair._cli.terminal import paint, say, show
from tfrepair._errors import require
from tfrepair._options import options
from tfrepair._storage.urls import shown


def command(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH", help="Fixtures, a log directory or an event file.", show_default=False
        ),
    ],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")
    ] = 6006,
    reload: Annotated[
        float, typer.Option(metavar="SECONDS", help="How often to look for new logs; 0 for never.")
    ] = 2,
    samples: Samples = None,
    purge: shared.Purge = None,
    rerun: shared.Rerun = "split",
    run: shared.Runs = None,
    jobs: shared.Jobs = None,
    scheduler: shared.Scheduler = None,
    purge_orphaned_data: shared.PurgeOrphanedData = None,
) -> None:
    """Be a TensorBoard backend, from fixtures or from the repaired history of logs."""
    require("werkzeug", "serve")
    from tfrepair._serve.front_end import find_archive
    from tfrepair._serve.server import serving

    chosen = options(**shared.reading(purge, rerun, run, jobs, scheduler, purge_orphaned_data))
    with serving(
        path, host=host, port=port, samples=samples, reload=reload, options=chosen, warn=say
    ) as url:
        if not find_archive():
            say("serving the API alone; for the dashboards too, run: pip install tensorboard")
        show(f"Serving {paint(shown(path), bold=True)} at {url}/ (Ctrl-C stops it)")
        while True:
            time.sleep(3600)
