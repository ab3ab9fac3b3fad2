"""One HTTP request: its token, its retries and its errors."""

import random
import time
from collections.abc import Callable, Iterable, Mapping

import httpx2
import msgspec

from ax_evals.client.credentials import Credentials
from ax_evals.errors import BY_CODE, AxError, Internal, InvalidArgument, ResourceExhausted, Unavailable

Body = bytes | Callable[[], Iterable[bytes]]

LONGEST_WAIT = 60
# An import is answered only once it is all written, and sending it again meanwhile would double the work.
_UPLOAD_TIMEOUT = httpx2.Timeout(3600, connect=10)
_DOCUMENT_TIMEOUT = 10

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_REFUSED_FOR_NOW = (429, 503)
_LOST_BY_A_PROXY = (502, 504)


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


class Transport:
    def __init__(self, url: str, credentials: Credentials, *, retries: int, timeout: float) -> None:
        self.url = url
        self.retries = retries
        self._credentials = credentials
        self._idempotent: frozenset[str] | None = None
        self.http = connect(timeout)

    def send(
        self,
        operation: str,
        body: Body,
        *,
        query: Mapping[str, str | bool] | None = None,
        stream: bool = False,
        repeatable: bool = False,
    ) -> httpx2.Response:
        """Returns the successful response. A streamed body is a function, so that each try starts it afresh.

        `repeatable` says that these arguments make the call safe to repeat, though the operation is not always so.
        """
        attempt = 0
        while True:
            failure: AxError
            lost: httpx2.TransportError | None = None
            in_doubt = False  # whether the call may have taken effect
            try:
                response = self._send_signed(operation, body, query, stream)
            except Unavailable as error:  # no token could be had, so nothing was sent
                failure = error
            except httpx2.TransportError as error:
                lost, in_doubt = error, not isinstance(error, _NEVER_SENT)
                failure = no_answer(self.url, error)
            else:
                if response.is_success:
                    return response
                failure, in_doubt = self._error(response), response.status_code in _LOST_BY_A_PROXY
                if not in_doubt and response.status_code not in _REFUSED_FOR_NOW:
                    raise failure
            if in_doubt and not repeatable:
                doubt = no_answer(self.url, lost, in_doubt=True) if lost else failure
                # The server may be restarting, so asking it is retried too.
                while (idempotent := self._idempotent_operations()) is None:
                    self.wait_or_raise(doubt, attempt)
                    attempt += 1
                if operation not in idempotent:
                    raise doubt
            self.wait_or_raise(failure, attempt)
            attempt += 1

    def _idempotent_operations(self) -> frozenset[str] | None:
        """Those that the server's OpenAPI document marks as safe to repeat, or None if it cannot be had just now."""
        if self._idempotent is None:
            try:
                response = self.http.get(f"{self.url}/api/v1/openapi.json", timeout=_DOCUMENT_TIMEOUT)
            except httpx2.RequestError:
                return None
            if response.is_server_error or response.status_code in _REFUSED_FOR_NOW:
                return None
            try:
                paths = msgspec.json.decode(response.content, type=_Document).paths
            except msgspec.DecodeError:
                return frozenset()
            self._idempotent = frozenset(path.post.name for path in paths.values() if path.post.idempotent)
        return self._idempotent

    def wait_or_raise(self, failure: AxError, attempt: int) -> None:
        asked = failure.retry_after if isinstance(failure, ResourceExhausted) else 0
        if attempt >= self.retries or asked > LONGEST_WAIT:
            raise failure
        time.sleep(asked + min(0.25 * 2**attempt, 8) * random.uniform(0.5, 1))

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
        if status >= 500:
            return _Refusal(Unavailable.__name__, f"{answer}.")
        if response.is_redirect:
            answer += f", pointing to {response.headers.get('Location')}"
        return _Refusal(InvalidArgument.__name__, f"{answer}. Check that AX_URL is the address of an ax-evals server.")


def connect(timeout: float = 30) -> httpx2.Client:
    """It follows no redirect and takes no proxy to a local server, so a credential goes only where it belongs."""
    no_proxy = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))
    return httpx2.Client(timeout=httpx2.Timeout(timeout, connect=10), follow_redirects=False, mounts=no_proxy)


def no_answer(url: str, error: httpx2.TransportError, *, in_doubt: bool = False) -> Unavailable:
    advice = "The call may have taken effect; check before repeating it." if in_doubt else "Is it running?"
    return Unavailable(f"No answer from {url} ({str(error) or type(error).__name__}). {advice}")
