"""One HTTP request: its token, its retries and its errors."""

import logging
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass

import httpx2
import msgspec

from ax_evals.client.credentials import Credentials
from ax_evals.errors import BY_CODE, AxError, InDoubt, Internal, InvalidArgument, ResourceExhausted, Unavailable

Body = bytes | Callable[[], Iterable[bytes]]

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 8.0
LONGEST_WAIT = 60
# An import is answered only once it is all written, and sending it again meanwhile would double the work.
_UPLOAD_TIMEOUT = httpx2.Timeout(3600, connect=10)
_DOCUMENT_TIMEOUT = 10

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_PROXY_TIMEOUTS = (504, 524)
_IN_DOUBT = "The call may have taken effect; check before repeating it."
_UPLOAD_IN_DOUBT = (
    "The server may still finish the import, all or nothing, so look at the draft before repeating it. "
    "If a proxy gave up waiting, raise its timeout or import smaller files."
)

log = logging.getLogger("ax_evals")


class _Refusal(msgspec.Struct):
    code: str
    message: str
    argument: str | None = None
    advice: str = ""
    lines: dict[int, str] = {}


class _Operation(msgspec.Struct):
    name: str = msgspec.field(name="operationId")
    idempotent: bool = msgspec.field(name="x-idempotent", default=False)


class _Path(msgspec.Struct):
    post: _Operation


class _Document(msgspec.Struct):
    paths: dict[str, _Path]


class Backoff:
    """The pauses between the tries of one call. It gives up once both its retries and its patience are spent."""

    def __init__(self, retries: int, patience: float = 0) -> None:
        self._retries = retries
        self._deadline = time.monotonic() + patience
        self._pause = FIRST_PAUSE

    def wait_or_raise(self, failure: AxError) -> None:
        asked = failure.retry_after if isinstance(failure, ResourceExhausted) else 0
        left = self._deadline - time.monotonic()
        if (self._retries <= 0 or asked > LONGEST_WAIT) and asked >= left:
            raise failure from None
        if self._retries == 0:
            log.warning("%s Trying again for up to %.0f seconds.", failure.problem, left)
        time.sleep(asked + self._pause * random.uniform(0.5, 1))
        self._retries -= 1
        self._pause = min(2 * self._pause, LONGEST_PAUSE)


class _Upload:
    """A streamed body, which counts the times that it was sent to its end."""

    def __init__(self, chunks: Callable[[], Iterable[bytes]]) -> None:
        self._chunks = chunks
        self.times_sent = 0

    def __call__(self) -> Iterator[bytes]:
        yield from self._chunks()
        self.times_sent += 1


class Transport:
    def __init__(self, url: str, credentials: Credentials, *, retries: int, timeout: float) -> None:
        self.url = url
        self.retries = retries
        self._credentials = credentials
        self._idempotent: frozenset[str] | None = None
        self._timeout = timeout
        self._by_process = {os.getpid(): connect(url, timeout)}

    @property
    def http(self) -> httpx2.Client:
        """A forked process gets connections of its own. On its parent's, the two would read each other's answers."""
        if (process := os.getpid()) not in self._by_process:
            self._by_process[process] = connect(self.url, self._timeout)
        return self._by_process[process]

    def send(
        self,
        operation: str,
        body: Body,
        *,
        query: Mapping[str, str | bool] | None = None,
        stream: bool = False,
        repeatable: bool = False,
        patience: float = 0,
    ) -> httpx2.Response:
        """Returns the successful response. A streamed body is a function, so that each try starts it afresh.

        `repeatable` says that these arguments make the call safe to repeat, though the operation is not always so.
        """
        backoff = Backoff(self.retries, patience)
        content = body if isinstance(body, bytes) else _Upload(body)
        while True:
            failure: AxError
            try:
                response = self._send_signed(operation, content, query, stream)
            except Unavailable as error:  # no token could be had, so nothing was sent
                failure, timed_out = error, False
            except httpx2.TransportError as error:
                failure = no_answer(self.url, error, in_doubt=not isinstance(error, _NEVER_SENT))
                timed_out = isinstance(error, httpx2.ReadTimeout)
            else:
                if response.is_success:
                    return response
                failure, timed_out = self._error(response), response.status_code in _PROXY_TIMEOUTS
                if not isinstance(failure, (Unavailable, ResourceExhausted)):
                    raise failure
            if isinstance(failure, InDoubt):
                # After a timeout the server is still at work on the file. After two losses, a third is likely.
                if isinstance(content, _Upload) and (timed_out or content.times_sent > 1):
                    raise InDoubt(failure.problem, advice=_UPLOAD_IN_DOUBT)
                if not repeatable:
                    # The server may be restarting, so asking it is retried too.
                    while (idempotent := self._idempotent_operations()) is None:
                        backoff.wait_or_raise(failure)
                    if operation not in idempotent:
                        raise failure
            backoff.wait_or_raise(failure)

    def _idempotent_operations(self) -> frozenset[str] | None:
        """Those that the server's OpenAPI document marks as safe to repeat, or None if it cannot be had just now."""
        if self._idempotent is None:
            try:
                response = self.http.get(f"{self.url}/api/v1/openapi.json", timeout=_DOCUMENT_TIMEOUT)
            except httpx2.RequestError:
                return None
            if response.is_server_error or response.status_code == 429:
                return None
            try:
                paths = msgspec.json.decode(response.content, type=_Document).paths
            except msgspec.DecodeError:
                return frozenset()
            self._idempotent = frozenset(path.post.name for path in paths.values() if path.post.idempotent)
        return self._idempotent

    def _send_signed(
        self, operation: str, body: Body, query: Mapping[str, str | bool] | None, stream: bool
    ) -> httpx2.Response:
        def send_with(token: str) -> httpx2.Response:
            content_type = "application/json" if isinstance(body, bytes) else "application/jsonl"
            request = self.http.build_request(
                "POST",
                f"{self.url}/api/v1/{operation}",
                params=query,
                content=body if isinstance(body, bytes) else body(),
                headers={"Authorization": f"Bearer {token}", "Content-Type": content_type},
                timeout=self.http.timeout if isinstance(body, bytes) else _UPLOAD_TIMEOUT,
            )
            response = self.http.send(request, stream=stream)
            if not response.is_success:
                response.read()
            return response

        token = self._credentials.token(self.http)
        response = send_with(token)
        if response.status_code == 401 and (renewed := self._credentials.token(self.http, refused=token)) != token:
            return send_with(renewed)
        return response

    def _error(self, response: httpx2.Response) -> AxError:
        try:
            refusal = msgspec.json.decode(response.content, type=_Refusal)
        except msgspec.DecodeError:
            refusal = self._foreign_refusal(response)
        if refusal.code == "ResourceExhausted":
            retry_after = response.headers.get("Retry-After", "")
            return ResourceExhausted(refusal.message, int(retry_after) if retry_after.isdecimal() else 1)
        error = BY_CODE.get(refusal.code, Internal)(refusal.message)
        error.argument, error.advice, error.lines = refusal.argument, refusal.advice, refusal.lines
        return error

    def _foreign_refusal(self, response: httpx2.Response) -> _Refusal:
        """For an answer that a proxy or some other server wrote."""
        status = response.status_code
        answer = f"{self.url} answered {status} {response.reason_phrase}"
        if status == 429:
            return _Refusal(ResourceExhausted.__name__, f"{answer}.")
        if status >= 500:  # Even a 503: some proxies answer so when the server is lost in mid-call.
            return _Refusal(InDoubt.__name__, f"{answer}. {_IN_DOUBT}", advice=_IN_DOUBT)
        if status == 413:
            return _Refusal(
                InvalidArgument.__name__,
                f"{answer}. A proxy in front of the server limits the size of a request's body. Raise that limit "
                "(nginx: client_max_body_size; ingress-nginx: proxy-body-size), or send less at once.",
            )
        if response.is_redirect:
            answer += f", pointing to {response.headers.get('Location')}"
        return _Refusal(InvalidArgument.__name__, f"{answer}. Check that AX_URL is the address of an ax-evals server.")


def connect(url: str, timeout: float = 30) -> httpx2.Client:
    """It follows no redirect and takes no proxy to a local server, so a credential goes only where it belongs."""
    proxy = _proxy_for(httpx2.URL(url))
    try:
        # Given a transport, httpx leaves the environment's proxies alone, and so cannot fail on one that is not used.
        transport = httpx2.HTTPTransport(proxy=proxy)
    except (ImportError, ValueError, httpx2.InvalidURL):
        raise InvalidArgument(
            f"The proxy that HTTPS_PROXY, HTTP_PROXY or ALL_PROXY names for {url} cannot be used. It must start with "
            "http://, https:// or, after `pip install socksio`, socks5://. To go without it, add the host to NO_PROXY."
        ) from None
    return httpx2.Client(timeout=httpx2.Timeout(timeout, connect=10), follow_redirects=False, transport=transport)


def _proxy_for(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_loopback(url.host) or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def no_answer(url: str, error: httpx2.TransportError, *, in_doubt: bool = False) -> Unavailable:
    problem = f"No answer from {url} ({str(error) or type(error).__name__})."
    return InDoubt(problem, advice=_IN_DOUBT) if in_doubt else Unavailable(problem, advice="Is it running?")
