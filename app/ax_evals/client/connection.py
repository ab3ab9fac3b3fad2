"""Calling any operation on one server. The handles on datasets and runs are built on this."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, Self, overload

import msgspec

from ax_evals.client.credentials import find_credentials, server_url
from ax_evals.client.records import Record, Shape, checked, encode
from ax_evals.client.transport import Transport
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
