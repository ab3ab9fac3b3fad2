"""Tasks and graders that run in the engine's own process, on its threads. Async ones share one event loop."""

import ctypes
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Self

from ax_evals.errors import Aborted, InvalidArgument
from ax_evals.runner import trace
from ax_evals.runner.capture import muted, routed
from ax_evals.runner.descendants import children_of, kill_with_descendants
from ax_evals.runner.event_loop import EventLoop
from ax_evals.runner.functions import Function
from ax_evals.runner.graders import BUILT_IN
from ax_evals.runner.naming import by_name, function_name, name_of
from ax_evals.runner.outcome import Arguments, Callee, Outcome, timed_out

_SECONDS_TO_UNWIND = 0.5


class _Stopped(BaseException):
    """Raised inside a function that must stop. `except Exception` does not catch it."""


class _Call:
    def __init__(self, place: "ThisProcess", function: Function, arguments: Arguments) -> None:
        self._place, self._function, self._arguments = place, function, arguments
        self.trace = trace.Trace()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._awaited: Future[Any] | None = None

    def run(self) -> Outcome:
        # A function that will not stop may print long after the run, so it keeps the routing in place for itself.
        with routed:
            entered = trace.current.set(self.trace)
            self._place.calls.add(self)
            self._thread = threading.current_thread()
            try:
                return self._function.call(self._arguments, self._wait)
            finally:
                with self._lock:
                    self._thread = None
                self._place.calls.discard(self)
                trace.current.reset(entered)

    def run_within(self, seconds: float) -> Outcome:
        result: Future[Outcome] = Future()

        def run() -> None:
            try:
                result.set_result(self.run())
            except BaseException as error:
                result.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            return result.result(seconds)
        except TimeoutError:
            self.stop()
            thread.join(_SECONDS_TO_UNWIND)
            return timed_out(seconds)

    def _wait(self, awaitable: Awaitable[Any]) -> Any:
        self._awaited = self._place.loop.start(awaitable)
        value, error = self._awaited.result()
        if error is not None:
            raise error
        return value

    def stop(self) -> None:
        """Python cannot kill a thread. It raises in it as soon as that runs Python again, so a blocked one lingers."""
        with self._lock:
            children = [process.pid for process in self.trace.subprocesses if process.returncode is None]
            if self._awaited:
                self._awaited.cancel()
            elif self._thread:
                thread = ctypes.c_ulong(self._thread.ident or 0)
                children += children_of(os.getpid(), self._thread.native_id)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Stopped))
            kill_with_descendants(children)


class ThisProcess:
    """Makes callees, which are to be called inside its `with` block. Leaving that stops the calls still running."""

    def __init__(self, timeout: float | None = None) -> None:
        self.timeout = timeout
        self.is_closed = False
        self.loop = EventLoop()
        self.calls: set[_Call] = set()
        self._undo = ExitStack()

    def task(self, task: Callable[[Any], Any]) -> Callee:
        return _InProcess(self, Function(task, "task", function_name(task)))

    def graders(self, graders: Iterable[Any] | Mapping[str, Any]) -> dict[str, Callee]:
        """Each is a function, or the name of a built-in grader."""
        if isinstance(graders, str) or callable(graders):
            graders = [graders]
        named = graders.items() if isinstance(graders, Mapping) else ((name_of(each), each) for each in graders)
        return by_name((name, self._grader(name, grader)) for name, grader in named)

    def _grader(self, name: str, grader: Any) -> Callee:
        if not isinstance(grader, str):
            return _InProcess(self, Function(grader, "grader", name))
        if grader not in BUILT_IN:
            raise InvalidArgument(f"There is no grader {grader!r}. Give {', '.join(BUILT_IN)}, or a function.")
        return BUILT_IN[grader]

    def __enter__(self) -> Self:
        self._undo.enter_context(muted)
        self._undo.callback(self.loop.stop, _SECONDS_TO_UNWIND)
        return self

    def __exit__(self, *_: object) -> None:
        with self._undo:
            self.is_closed = True
            for call in list(self.calls):
                call.stop()


class _InProcess:
    def __init__(self, place: ThisProcess, function: Function) -> None:
        self._place, self._function = place, function
        self.parameters = function.parameters

    @property
    def fingerprint(self) -> str:
        return self._function.fingerprint

    def __call__(self, arguments: Arguments, held_out: bool, /) -> Outcome:
        if self._place.is_closed:
            raise Aborted("The run has stopped.")
        call, timeout = _Call(self._place, self._function, arguments), self._place.timeout
        return call.trace.complete(call.run_within(timeout) if timeout else call.run())
