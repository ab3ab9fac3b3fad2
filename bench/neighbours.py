"""`python -m bench.neighbours`: what organizations that send too much cost the worker, and another organization."""

import os
import resource
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import LifoQueue
from typing import NamedTuple
from urllib.parse import urlencode

import cyclopts
from msgspec import json

from ax_evals.server.settings import GIB, MIB
from bench.caller import Caller, new_organizations
from bench.data import Row, json_lines
from bench.hosts import Host, ax_host, own_cluster
from bench.measure import Timing, resident_mib
from bench.report import duration, number, print_machine, print_table, progress, verdict
from bench.wire import Connection, Send

MEMORY_CAP, CPU_SECONDS_CAP = 2 * GIB, 300
MEMORY_GOAL_MB, SLOWDOWN_GOAL = 600, 5
# A tenth of the real limits, so that filling a share takes little of this machine's disk.
SPOOL_SETTINGS = {"AX_MAX_IMPORT_BYTES": 100 * MIB, "AX_MAX_SPOOL_BYTES": 400 * MIB}
READERS, READS_A_SECOND = 32, 50
# A sender that is refused pauses as `Retry-After` would have it.
PAUSE_SECONDS = 1


class Sender(NamedTuple):
    """An organization's caller, in a form that can go to another process."""

    port: int
    headers: dict[str, str]
    ids: Row

    def connection(self) -> Connection:
        return Connection(self.port, self.headers)

    def body(self, **arguments: object) -> bytes:
        return json.encode(self.ids | arguments)

    def head(self, path: str, length: int) -> bytes:
        fields = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return f"POST {path} HTTP/1.1\r\n{fields}Content-Length: {length}\r\n\r\n".encode()


class Load(NamedTuple):
    """`repeated` requests are sent again and again, and `abandoned` ones once, on connections that then stay silent."""

    repeated: tuple[Send, ...] = ()
    abandoned: tuple[tuple[bytes, ...], ...] = ()


def _upserts(sender: Sender, cases: int, value: bytes) -> Load:
    rows = b",".join(b'{"case_key":"upserted-%d","split":"train","input":%b}' % (n, value) for n in range(cases))
    body = sender.body()[:-1] + b',"overwrite":true,"cases":[%b]}' % rows
    return Load(tuple(sender.connection().request("POST", "/api/v1/dataset_cases_upsert", body) for _ in range(4)))


def _tiny_values(count: int) -> bytes:
    return b"[%b]" % b",".join([b"{}"] * count)


def _searches(sender: Sender, length: int) -> Load:
    body = sender.body(query="b" + "a" * (length - 1))
    return Load(tuple(sender.connection().request("POST", "/api/v1/dataset_cases", body) for _ in range(10)))


def huge_headers(sender: Sender) -> Load:
    return Load((Connection(sender.port).request("GET", "/healthz", headers={"X-Padding": "x" * (96 * MIB)}),))


def unfinished_bodies(sender: Sender) -> Load:
    return Load(abandoned=((sender.head("/api/v1/whoami", 16 * MIB), b" " * (15 * MIB)),) * 100)


def open_uploads(sender: Sender) -> Load:
    head = sender.head(f"/api/v1/dataset_cases_import?{urlencode(sender.ids)}", 100 * MIB)
    return Load(abandoned=((head, b" " * (60 * MIB)),) * 8)


def unread_replies(sender: Sender) -> Load:
    body = sender.body(page_size=200)
    return Load(abandoned=((sender.head("/api/v1/dataset_cases", len(body)), body),) * 100)


PAST_THE_LIMITS: dict[str, Callable[[Sender], Load]] = {
    "A 96 MiB header": huge_headers,
    "4 upserts of 15 MiB of `{}`": lambda sender: _upserts(sender, 16, _tiny_values(320_000)),
    "100 unfinished bodies": unfinished_bodies,
    "10 searches of 120,000 characters": lambda sender: _searches(sender, 120_000),
    "8 open uploads": open_uploads,
}
WITHIN_THE_LIMITS: dict[str, Callable[[Sender], Load]] = {
    "4 upserts of 990,000 values": lambda sender: _upserts(sender, 3, _tiny_values(165_000)),
    "4 upserts of 15 MiB of text": lambda sender: _upserts(sender, 16, json.encode("word " * 196_000 + "\U0001f600")),
    "10 searches of 1,000 characters": lambda sender: _searches(sender, 1000),
    "100 unread replies of 4 MB": unread_replies,
}
LOADS = PAST_THE_LIMITS | WITHIN_THE_LIMITS
MIXES = [
    ("All past the limits", [*PAST_THE_LIMITS]),
    ("All within the limits", [*WITHIN_THE_LIMITS]),
    ("All of them", [*LOADS]),
]


def _repeat(send: Send, stop: threading.Event, answers: Counter[str]) -> None:
    while not stop.is_set():
        try:
            answer = str(send().status)
        except OSError:
            answer = "closed"
        answers[answer] += 1
        if answer != "200":
            stop.wait(PAUSE_SECONDS)


def _abandon(connection: socket.socket, parts: tuple[bytes, ...]) -> None:
    with suppress(OSError):
        for part in parts:
            connection.sendall(part)


def send_loads(names: list[str], senders: list[Sender], starts_at: float, seconds: float) -> Counter[str]:
    """Runs in a process of its own, at a low priority, as if on another machine. Returns the answers by status."""
    os.nice(10)
    loads = [LOADS[name](sender) for name in names for sender in senders]
    stop, answers = threading.Event(), Counter[str]()
    time.sleep(max(0, starts_at - time.monotonic()))
    with ThreadPoolExecutor(1000) as threads, ExitStack() as connections:
        for load in loads:
            for send in load.repeated:
                threads.submit(_repeat, send, stop, answers)
            for parts in load.abandoned:
                connection = socket.create_connection(("127.0.0.1", senders[0].port), seconds)
                threads.submit(_abandon, connections.enter_context(connection), parts)
        time.sleep(max(0, starts_at + seconds - time.monotonic()))
        stop.set()
    return answers


def _steady_reads(caller: Caller, seconds: float) -> tuple[Timing, int]:
    """Their times, and how many failed. They start on time whatever the earlier ones do, so a stall counts in full."""
    free: LifoQueue[Send] = LifoQueue()
    for _ in range(READERS):
        free.put(caller.another().prepare("dataset_get", "MCP"))
    timing = Timing()

    def read(began: float) -> bool:
        send = free.get()
        reply = send()
        timing.latencies.append(time.monotonic() - began)
        free.put(send)
        return b"structuredContent" in b"".join(reply.chunks)

    started, reads = time.monotonic(), []
    with ThreadPoolExecutor(READERS) as threads:
        for count in range(int(seconds * READS_A_SECOND)):
            time.sleep(max(0, started + count / READS_A_SECOND - time.monotonic()))
            reads.append(threads.submit(read, time.monotonic()))
    return timing, sum(not each.result() for each in reads)


def _restart_capped(host: Host) -> None:
    host.stop()
    host.start()
    resource.prlimit(host.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.prlimit(host.pid, resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def _row(host: Host, title: str, names: list[str], senders: list[Sender], reader: Caller, seconds: float) -> list[str]:
    _restart_capped(host)
    idle, _ = _steady_reads(reader, seconds / 2)
    with ProcessPoolExecutor(1) as process:
        starts_at = time.monotonic() + 3
        sending = process.submit(send_loads, names, senders, starts_at, seconds)
        time.sleep(max(0, starts_at - time.monotonic()))
        loaded, failed = _steady_reads(reader, seconds)
        failed += reader.prepare("dataset_cases_import", "HTTP", lines=json_lines(_large_cases(1)))().status != 200
        answers = sending.result()
    peak, slowdown = resident_mib(host.pid, "VmHWM") * MIB / 1e6, loaded.p95 / idle.p95
    progress(f"{title}: {number(peak)} MB, {slowdown:.1f}×")
    return [
        title,
        ", ".join(f"{count} × {status}" for status, count in sorted(answers.items())),
        f"{number(peak)} MB",
        verdict(peak < MEMORY_GOAL_MB),
        *map(duration, (idle.p95, loaded.p50, loaded.p95, max(loaded.latencies))),
        f"{slowdown:.1f}×",
        str(failed),
        verdict(slowdown <= SLOWDOWN_GOAL and not failed),
    ]


def _large_cases(count: int) -> list[Row]:
    return [{"case_key": f"large-{n}", "split": "train", "input": "a" * 1_000_000} for n in range(count)]


def neighbours(*rows: str, seconds: float = 10) -> None:
    """Two organizations send each load to one worker, on loopback, while a third reads and then imports.

    Parameters
    ----------
    rows
        Only the rows whose title holds one of these.
    seconds
        How long each load lasts.
    """
    print_machine()
    every_row = [*((name, [name]) for name in LOADS), *MIXES]
    chosen = [(title, names) for title, names in every_row if not rows or any(word in title for word in rows)]
    with own_cluster() as cluster, ax_host(cluster, SPOOL_SETTINGS) as host:
        callers = [
            caller.create("agent", "a").create("eval", "e").create("dataset", "d")
            for caller in new_organizations(host, "reader", "first", "second")
        ]
        for caller in callers[1:]:
            caller.call("dataset_cases_import", lines=json_lines(_large_cases(4)))
        senders = [Sender(host.port, caller.connection.headers, caller.ids) for caller in callers[1:]]
        table = [_row(host, title, names, senders, callers[0], seconds) for title, names in chosen]
    columns = ["Load", "Answers", "Peak memory", "", "Idle p95", "p50", "p95", "Worst", "Ratio", "Failed", ""]
    print_table("Beside organizations that send too much", columns, table, text_columns=2)


if __name__ == "__main__":
    cyclopts.run(neighbours)
