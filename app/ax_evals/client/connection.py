"""Calling any operation on one server. The handles on datasets and runs are built on this."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, Self, overload

import httpx2
import msgspec

from ax_evals.client.credentials import find_credentials, server_url
from ax_evals.client.records import Record, Shape, checked, encode
from ax_evals.client.transport import Backoff, Transport, no_answer
from ax_evals.errors import InvalidArgument
from ax_evals.records.identity import Identity

PAGE_SIZE = 200
KEYS_PAGE_SIZE = 10_000


class Connection:
    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        client_id: str | None = None,
        client_secret: str | None = None,
        org: str | None = None,
        retries: int = 5,
        timeout: float = 600,
        outage_wait: float = 600,
    ) -> None:
        self.url = server_url(url)
        self.org = org
        credentials = find_credentials(self.url, token, client_id, client_secret)
        self.transport = Transport(self.url, credentials, retries=retries, timeout=timeout)
        self.before_close: set[Callable[[], None]] = set()
        self._outage_wait = outage_wait
        self._patience = 0.0

    @property
    def patient(self) -> Self:
        """The same connection, but its calls go on retrying for `outage_wait` seconds."""
        patient = copy.copy(self)
        patient._patience = self._outage_wait
        return patient

    @overload
    def call(self, operation: str, /, **arguments: Any) -> Record: ...
    @overload
    def call(self, operation: str, shape: type[Shape], /, **arguments: Any) -> Shape: ...
    def call(self, operation: str, shape: type[Any] = object, /, **arguments: Any) -> Any:
        """The whole payload of any operation. Arguments that are `None` are left out.

        Here and in `record` and `rows`, `shape` is a type from `ax_evals.records` to check the answer against.
        """
        return checked(self.call_encoded(operation, self.encode_arguments(arguments)), shape, operation)

    @overload
    def record(self, operation: str, /, **arguments: Any) -> Record: ...
    @overload
    def record(self, operation: str, shape: type[Shape], /, **arguments: Any) -> Shape: ...
    def record(self, operation: str, shape: type[Any] = object, /, **arguments: Any) -> Any:
        """The record that a single-record operation returns."""
        return checked(self.call(operation, **arguments)["record"], shape, operation)

    @overload
    def rows(self, operation: str, /, **arguments: Any) -> Iterator[Record]: ...
    @overload
    def rows(self, operation: str, shape: type[Shape], /, **arguments: Any) -> Iterator[Shape]: ...
    def rows(self, operation: str, shape: type[Any] = object, /, **arguments: Any) -> Iterator[Any]:
        """Every row of a list operation, fetching pages as they are needed."""
        arguments.setdefault("page_size", PAGE_SIZE)
        while True:
            page = self.call(operation, **arguments)
            yield from (checked(row, shape, operation) for row in page["rows"])
            if not page["nextPageToken"]:
                return
            arguments["page_token"] = page["nextPageToken"]

    def download(self, operation: str, /, **arguments: Any) -> Iterator[bytes]:
        """An export, as chunks of whole JSON lines. A dropped stream resumes where it broke off."""
        body = self.encode_arguments(arguments)
        lines_given, backoff = 0, Backoff(self.transport.retries, self._patience)
        while True:
            try:
                with closing(self.transport.send(operation, body, stream=True, patience=self._patience)) as response:
                    for lines in _line_batches(response.iter_bytes(), skip=lines_given):
                        lines_given += lines.count(b"\n")
                        yield lines
                return
            except httpx2.TransportError as error:
                backoff.wait_or_raise(no_answer(self.url, error))

    def whoami(self) -> Identity:
        return self.record("whoami", Identity, org_id=None)

    def encode_arguments(self, arguments: Record) -> bytes:
        given = {name: value for name, value in ({"org_id": self.org} | arguments).items() if value is not None}
        return encode(given, "An argument")

    def call_encoded(self, operation: str, body: bytes, *, repeatable: bool = False) -> Record:
        response = self.transport.send(operation, body, repeatable=repeatable, patience=self._patience)
        try:
            return msgspec.json.decode(response.content, type=Record)
        except msgspec.DecodeError:
            raise InvalidArgument(f"{self.url} does not answer like an ax-evals server. Check AX_URL.") from None

    def close(self) -> None:
        for send_the_rest in list(self.before_close):
            send_the_rest()
        self.transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _line_batches(chunks: Iterable[bytes], skip: int) -> Iterator[bytes]:
    """Regroups a stream so that each piece ends a line, leaving out the first `skip` lines."""
    unfinished: list[bytes] = []
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            lines = b"".join([*unfinished, chunk[:end]])
            unfinished.clear()
            if skip:
                *skipped, lines = lines.split(b"\n", skip)
                skip -= len(skipped)
            if lines:
                yield lines
        unfinished.append(chunk[end:])
    if any(unfinished):
        raise httpx2.RemoteProtocolError("the stream ended in the middle of a row")
