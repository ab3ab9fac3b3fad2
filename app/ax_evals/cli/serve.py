"""`ax serve` and `ax migrate`."""

import os
import signal
import sys
from typing import Annotated
from urllib.parse import urlsplit

from cyclopts import Parameter
from cyclopts.validators import Number

from ax_evals.cli.output import say, warn
from ax_evals.errors import InvalidArgument


def serve(
    *,
    host: str = "127.0.0.1",
    port: Annotated[int, Parameter(validator=Number(gte=0, lte=65535))] = 8000,
    workers: Annotated[int, Parameter(validator=Number(gte=1))] = 1,
    demo: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Bring the database up to date, then serve MCP, the HTTP API and the console.

    Parameters
    ----------
    host
        The address to listen on.
    port
        The port to listen on; 0 picks a free one.
    workers
        How many processes serve requests. One a core is a good start.
    demo
        Add a sample eval and print a token for it. On loopback only.
    """
    import asyncio

    from ax_evals.server import workers as serving
    from ax_evals.server.core.db import embedded
    from ax_evals.server.settings import is_loopback, load_settings
    from ax_evals.server.web.sign_in.settings import sign_in_settings

    settings = load_settings()
    sign_in_settings()
    if demo and not (is_loopback(host) and is_loopback(urlsplit(settings.public_url).hostname or host)):
        raise InvalidArgument("--demo prints credentials, so both --host and AX_PUBLIC_URL must be loopback addresses.")
    # Leaving by an exception, and not by the signal's default action, stops the embedded database too.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:  # a closed terminal; under nohup it stays ignored
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))

    with serving.bind(host, port) as listener:
        public_url = settings.public_url or _loopback_url(*listener.getsockname()[:2])
        with embedded.database_url(settings.database_url, settings.data_dir) as database_url:
            _migrate(database_url)
            # Workers are new processes, and read their settings from the environment.
            os.environ.update(AX_DATABASE_URL=database_url, AX_PUBLIC_URL=public_url)
            settings = load_settings()
            welcome = ""
            if demo:
                from ax_evals.server.demo.seed import seed_demo

                welcome = asyncio.run(seed_demo(settings)) + "\n"
            # From here a connection waits for a worker, so whoever reads the address can use it at once.
            listener.listen()
            print(welcome, end="", flush=True)
            warn(f"Serving ax-evals at {public_url}")
            serving.run(settings, listener, workers)


def migrate() -> None:
    """Bring the database up to date. Safe to repeat, and to run beside servers that are starting."""
    from ax_evals.server.core.db import embedded
    from ax_evals.server.settings import load_settings

    settings = load_settings()
    with embedded.database_url(settings.database_url, settings.data_dir) as database_url:
        applied = _migrate(database_url)
    say(f"Applied {', '.join(applied)}." if applied else "The database is up to date.")


def _migrate(database_url: str) -> list[str]:
    import asyncio

    from ax_evals.server.core.db import migrate, url

    applied = asyncio.run(migrate.migrate(database_url))
    if url.read_url(database_url).asks_for_channel_binding:
        warn(f"AX_DATABASE_URL: {url.NO_CHANNEL_BINDING}")
    return applied


def _loopback_url(host: str, port: int) -> str:
    from ax_evals.server.settings import is_loopback

    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    if not is_loopback(host):
        raise InvalidArgument(f"AX_PUBLIC_URL: set it to the https:// address at which clients reach {host}.")
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
