"""Keeps what tasks and graders print, log or warn away from this process's terminal and log files."""

import io
import logging
import os
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from typing import Any

from ax_evals.client.transport import log
from ax_evals.runner.trace import current

_LOG_LINE = logging.Formatter("%(levelname)s:%(name)s:%(message)s")

# While this is set, what is written is the client's own word, and gets past the muting.
_own_message = ContextVar("own_message", default=False)
# Where the muted descriptors led.
_unmuted: dict[int, int] = {}
_unmuting = threading.RLock()


def divert_logging(write: Callable[[str], object], applies: Callable[[], bool] = lambda: True) -> Callable[[], None]:
    """Gives log records to `write` in place of their handlers, which may keep files. Returns the way to undo it."""
    original = logging.Logger.callHandlers

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        if not applies():
            return original(logger, record)
        with suppress(Exception):  # As with any handler, a message that cannot be formatted is not the caller's error.
            write(f"{_LOG_LINE.format(record)}\n")
        return None

    logging.Logger.callHandlers = call_handlers  # type: ignore[assignment, method-assign]
    return lambda: setattr(logging.Logger, "callHandlers", original)


class _Shared:
    """A change to the whole process, made for the first thread that enters and undone when the last one leaves."""

    def __init__(self, change: Callable[[], AbstractContextManager[None]]) -> None:
        self._change, self._undo, self._lock = change, ExitStack(), threading.Lock()
        self.users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self.users:
                self._undo.enter_context(self._change())
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.users -= 1
            if not self.users:
                self._undo.close()


def _is_captured() -> bool:
    return not _own_message.get() and (bool(muted.users) or current.get() is not None)


def _keep(stream: str, data: str | bytes) -> int:
    if trace := current.get():
        trace.print(stream, _as_bytes(data))
    return len(data)


def _as_bytes(data: str | bytes) -> bytes:
    return data.encode(errors="backslashreplace") if isinstance(data, str) else bytes(data)


def _unmuted_descriptor(stream: Any) -> int | None:
    with suppress(AttributeError, OSError, ValueError):  # A notebook's stream, for one, may have no descriptor.
        return _unmuted.get(stream.fileno())
    return None


class _Stream:
    """Stands in for `sys.stdout`, `sys.stderr`, or the `buffer` of either."""

    def __init__(self, name: str, original: Any) -> None:
        self._name, self._original = name, original

    def write(self, data: str | bytes) -> int:
        if _is_captured():
            return _keep(self._name, data)
        if _own_message.get() and (descriptor := _unmuted_descriptor(self._original)) is not None:
            os.write(descriptor, _as_bytes(data))
            return len(data)
        return int(self._original.write(data) or 0)

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        return not _is_captured() and bool(self._original.isatty())

    @property
    def buffer(self) -> "_Stream":
        return _Stream(self._name, getattr(self._original, "buffer", None) or io.BytesIO())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


@contextmanager
def _replaced(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, stand_in := wrap(original))
    try:
        yield
    finally:
        if getattr(owner, name) is stand_in:
            setattr(owner, name, original)


def _while_captured(instead: Callable[..., object]) -> Callable[[Any], Any]:
    return lambda original: lambda *given, **named: (instead if _is_captured() else original)(*given, **named)


def _keep_warning(message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
    _keep("stderr", warnings.formatwarning(message, category, filename, lineno))


def _noting_the_process(start: Callable[..., None]) -> Callable[..., None]:
    """So that a timeout can kill it, even if the event loop or a helper thread started it."""

    @wraps(start)
    def start_and_note(process: Any, *given: Any, **named: Any) -> None:
        start(process, *given, **named)
        if trace := current.get():
            trace.subprocesses.append(process)

    return start_and_note


@contextmanager
def _route() -> Iterator[None]:
    with ExitStack() as undo:
        undo.enter_context(_replaced(sys, "stdout", lambda original: _Stream("stdout", original)))
        undo.enter_context(_replaced(sys, "stderr", lambda original: _Stream("stderr", original)))
        undo.enter_context(_replaced(warnings, "showwarning", _while_captured(_keep_warning)))
        # The program's own hooks may report an exception anywhere. Python's write it to sys.stderr.
        undo.enter_context(_replaced(threading, "excepthook", _while_captured(threading.__excepthook__)))
        undo.enter_context(_replaced(sys, "unraisablehook", _while_captured(sys.__unraisablehook__)))
        undo.enter_context(_replaced(subprocess.Popen, "__init__", _noting_the_process))
        undo.callback(divert_logging(lambda text: _keep("stderr", text), _is_captured))
        yield


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    if os.name == "posix":
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _handle_own_message(record: logging.LogRecord) -> None:
    """The client's warnings quote no case, and without them an outage would look like a hang."""
    if current.get():  # A task or a grader wrote it.
        logging.Logger.callHandlers(log, record)
        return
    with _unmuting, ExitStack() as undo:
        undo.callback(_own_message.reset, _own_message.set(True))
        # A handler that was made earlier holds the real stream, which now leads nowhere.
        for handler in (*log.handlers, *logging.root.handlers):
            if _unmuted_descriptor(vars(handler).get("stream")) is not None:
                undo.enter_context(_replaced(handler, "stream", lambda original: _Stream("stderr", original)))
        logging.Logger.callHandlers(log, record)


def _forget_unmuted() -> None:
    with _unmuting:  # So that no descriptor is closed under a message.
        _unmuted.clear()


@contextmanager
def _mute() -> Iterator[None]:
    with routed, ExitStack() as undo, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        _flush()
        for descriptor in (1, 2):
            with suppress(OSError):  # It may be closed.
                saved = _unmuted[descriptor] = os.dup(descriptor)
                undo.callback(os.close, saved)
                undo.callback(os.dup2, saved, descriptor)
                os.dup2(nowhere.fileno(), descriptor)
        undo.callback(_forget_unmuted)
        undo.callback(_flush)
        vars(log)["callHandlers"] = _handle_own_message
        undo.callback(vars(log).pop, "callHandlers")
        yield


# Inside `routed`, what Python code writes during a call goes to that call's trace.
routed = _Shared(_route)
# Inside `muted`, everything else is dropped, but for the client's own log. Output from C code, subprocesses and other
# threads has no known owner, and may quote a test case.
muted = _Shared(_mute)
