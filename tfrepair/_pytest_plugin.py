"""The pytest plugin. Pytest imports it in every session, so it loads nothing until it is used."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tfrepair._base.options import PathLike, SharedOptions
    from tfrepair._commands.backend.fixtures.caps import Samples


@pytest.fixture
def tfrepair_serve() -> Iterator[Callable[..., str]]:
    """`tfrepair_serve(path)` starts a fake TensorBoard on a free port, and returns its URL.

    `path` holds fixtures or logs. The server stops when the test ends.
    """
    with ExitStack() as servers:

        def start(
            path: "PathLike",
            *,
            samples: "Samples" = None,
            reload: float = 0,
            **shared: "Unpack[SharedOptions]",
        ) -> str:
            from tfrepair._base.errors import require
            from tfrepair._base.options import options

            require("werkzeug", "serve")
            from tfrepair._commands.backend.serve.logs import Voice
            from tfrepair._commands.backend.serve.server import serving

            server = serving(
                os.fspath(path),
                host="127.0.0.1",
                port=0,
                samples=samples,
                reload=reload,
                options=options(**shared),
                voice=Voice(warnings.warn),
            )
            return servers.enter_context(server)

        yield start
