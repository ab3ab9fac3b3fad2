"""Keyset pages, bounded by rows and by bytes, with signed tokens that belong to one query."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar, cast

from msgspec import Raw

from ax_evals.errors import InvalidArgument
from ax_evals.hashing import canon
from ax_evals.records.envelopes import Page
from ax_evals.server.core.admission import CHAIN
from ax_evals.server.core.arguments import Paged
from ax_evals.server.core.call import Call
from ax_evals.server.core.json_values import decode, encode

DEFAULT_ROWS = 50
DEFAULT_BYTES = 45_000
MAX_BYTES = 4 * 2**20
_TOKEN_BYTES = 300
_ENVELOPE_BYTES = _TOKEN_BYTES + 150
_SIGNATURE_BYTES = 9
_NOT_A_FILTER = {"page_size", "page_token", "fields", *CHAIN}
_NIL_UUID = "00000000-0000-0000-0000-000000000000"
# Where a list that is ordered by a time and an id starts.
OLDEST_FIRST, NEWEST_FIRST = ("-infinity", _NIL_UUID), ("infinity", _NIL_UUID)

T = TypeVar("T")
R = TypeVar("R", bound=Mapping[str, Any])


def only(fields: Collection[str], row: R) -> R:
    return cast(R, {name: value for name, value in row.items() if name in fields})


class Pager:
    """Give the query `after` (None on the first page) and `limit`, then hand its rows to `page`.

    A query whose rows may be large also takes `max_bytes`, and may stop one row after they pass it.
    """

    def __init__(
        self, call: Call, page_size: int | None, token: str | None, filters: Any, argument: str = "page_token"
    ) -> None:
        self.size = page_size or DEFAULT_ROWS
        self.limit = self.size + 1
        self.max_bytes = MAX_BYTES if page_size else DEFAULT_BYTES
        self._key = call.signing_key
        self._query = canon([call.name, [call.defaults[link] for link in CHAIN], filters])
        self.after: Any = self._read(token, argument) if token else None

    @classmethod
    def of(cls, call: Call, args: Paged) -> "Pager":
        filters = {name: value for name, value in args.__dict__.items() if name not in _NOT_A_FILTER}
        return cls(call, args.page_size, args.page_token, filters)

    def page(
        self, rows: list[T], position: Callable[[T], Any], show: Callable[[T], T] | None = None, beside: object = None
    ) -> Page[T]:
        """`position` gives the JSON value that the next page gets as `after`. It must hold nothing held out.

        `beside` is what else the payload holds, which shares the page's bytes.
        """
        spent = len(encode(beside))
        taken, token = self.take(map(show, rows) if show else rows, spent), ""
        while len(taken) < len(rows):
            token = self.token(position(rows[len(taken) - 1]))
            # A token holds a key, and so may be longer than the room kept for it.
            if len(token) <= _TOKEN_BYTES or len(fewer := self.take(taken, spent + len(token))) == len(taken):
                break
            taken = fewer
        return {"rows": taken, "nextPageToken": token}

    def take(self, rows: Iterable[T], spent: int = 0) -> list[T]:
        """As many rows as fit. They come back encoded, so that none is encoded twice: do not read them."""
        taken: list[Any] = []
        room = self.max_bytes - _ENVELOPE_BYTES - spent
        for row in rows:
            text = encode(row)
            room -= len(text) + 1
            if taken and (room < 0 or len(taken) == self.size):
                break
            taken.append(Raw(text))
        return taken

    def token(self, position: Any) -> str:
        text = encode(position)
        return urlsafe_b64encode(self._signature(text) + text).decode().rstrip("=")

    def _signature(self, position: bytes) -> bytes:
        return hmac.digest(self._key, self._query + position, "sha256")[:_SIGNATURE_BYTES]

    def _read(self, token: str, argument: str) -> Any:
        try:
            raw = urlsafe_b64decode(token + "==")
            if hmac.compare_digest(raw[:_SIGNATURE_BYTES], self._signature(raw[_SIGNATURE_BYTES:])):
                return decode(raw[_SIGNATURE_BYTES:])
        except ValueError:
            pass
        raise InvalidArgument(
            f"{argument} is not from this query. Repeat the call that gave it with the same arguments, "
            "or leave it out to start again.",
            argument=argument,
        )


async def page_by_age(
    call: Call,
    args: Paged,
    shape: type[R],
    query: str,
    start: tuple[str, str],
    show: Callable[[R], R] | None = None,
    /,
    **parameters: Any,
) -> Page[R]:
    """For a query ordered by `created_at` and then `id`, which takes `:after_time` (text) and `:after_id`."""
    pager = Pager.of(call, args)
    after_time, after_id = pager.after or start
    rows = await call.records(shape, query, after_time=after_time, after_id=after_id, limit=pager.limit, **parameters)
    return pager.page(rows, lambda row: (row["created_at"], row["id"]), show)
