"""The error codes that callers rely on, raised by the server and again by the client."""

from collections.abc import Mapping
from typing import ClassVar


class AxError(Exception):
    """A refusal whose message is safe to show and says what to do next.

    The message speaks in the API's terms. The optional parts let another interface, such as `ax`, use its own:
    `argument` is the argument to change, and `advice` the sentence at the end of the message that says how.
    `lines` holds, for each bad line of an upload, what the message says after "Line N".
    `fields` holds, for each invalid field, its path and what is wrong with it. It stays in the server's process.
    """

    status: ClassVar[int] = 500

    def __init__(
        self, problem: str, *, argument: str | None = None, advice: str = "", lines: Mapping[int, str] | None = None
    ) -> None:
        self.message = f"{problem} {advice}" if advice else problem
        super().__init__(self.message)
        self.argument = argument
        self.advice = advice
        self.lines = dict(lines or {})
        self.fields: list[tuple[tuple[str | int, ...], str]] = []

    @property
    def problem(self) -> str:
        """The message without its advice."""
        return self.message.removesuffix(self.advice).rstrip()

    @property
    def code(self) -> str:
        return type(self).__name__


class InvalidArgument(AxError):
    status = 400


class Unauthenticated(AxError):
    status = 401


class PermissionDenied(AxError):
    status = 403

    def __init__(self, message: str, missing_scope: str | None = None) -> None:
        super().__init__(message)
        self.missing_scope = missing_scope


class NotFound(AxError):
    status = 404


class AlreadyExists(AxError):
    status = 409


class Aborted(AxError):
    status = 409


class FailedPrecondition(AxError):
    status = 400


class ResourceExhausted(AxError):
    status = 429

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unavailable(AxError):
    status = 503


class InDoubt(Unavailable):
    """A write's answer was lost, so it may have taken effect. Only a call that is harmless to repeat may be retried."""

    status = 504


class Internal(AxError):
    status = 500


BY_CODE: dict[str, type[AxError]] = {error.__name__: error for error in (*AxError.__subclasses__(), InDoubt)}
