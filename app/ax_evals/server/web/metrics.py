"""Prometheus metrics, summed over the workers and served on a port of their own. No label holds tenant data."""

import functools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ax_evals.errors import InvalidArgument

if TYPE_CHECKING:
    from prometheus_client import Counter, Histogram

# prometheus_client reads this as it is imported, which is why every import of it below is late.
SHARED_DIRECTORY = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)


def observe(operation: str, code: str, seconds: float) -> None:
    """Counts one call. `operation` must be a registered name, never a caller's text."""
    if instruments := _instruments():
        calls, durations = instruments
        calls.labels(operation, code).inc()
        durations.labels(operation).observe(seconds)


@functools.cache
def _instruments() -> "tuple[Counter, Histogram] | None":
    if SHARED_DIRECTORY not in os.environ:
        return None
    from prometheus_client import Counter, Histogram

    return (
        Counter("ax_calls", "Calls, by operation and result code.", ["operation", "code"]),
        Histogram("ax_call_seconds", "How long calls took.", ["operation"], buckets=BUCKETS),
    )


@contextmanager
def exposed(host: str, port: int | None) -> Iterator[None]:
    """Serves the metrics of this process and of the workers that it starts. Without a port, none are kept."""
    if port is None:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="ax-metrics-") as directory:
        os.environ[SHARED_DIRECTORY] = directory
        from prometheus_client import CollectorRegistry, multiprocess, start_http_server

        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        try:
            server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InvalidArgument(f"AX_METRICS_PORT: cannot listen on {host}:{port} ({error.strerror}).") from error
        with server:
            try:
                yield
            finally:
                server.shutdown()
