"""The event loop on which `version.evaluate` runs async tasks and graders."""

import atexit
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from typing import Any

from ax_evals.runner.capture import routed

# A program's async clients and semaphores are bound to the loop that first used them, so the next run takes the same.
_idle_loops: list[Any] = []
if os.name == "posix":
    os.register_at_fork(after_in_child=_idle_loops.clear)


@atexit.register
def _close_idle_loops() -> None:
    while _idle_loops:
        _idle_loops.pop().close()


class EventLoop:
    """It has a thread of its own, so that the caller's thread may be running another loop, as a notebook's is."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: Any = None

    def start(self, awaitable: Awaitable[Any]) -> Future[tuple[Any, BaseException | None]]:
        import asyncio  # slow to import, and most tasks are not async

        async def guarded() -> tuple[Any, BaseException | None]:
            try:
                return await awaitable, None
            except BaseException as error:  # SystemExit would end the loop for every other call.
                return None, error

        with self._lock:
            if self._loop is None:
                try:
                    self._loop = _idle_loops.pop()
                except IndexError:
                    self._loop = asyncio.new_event_loop()
                self._thread = threading.Thread(target=self._serve, daemon=True)
                self._thread.start()
        return asyncio.run_coroutine_threadsafe(guarded(), self._loop)

    def _serve(self) -> None:
        import asyncio

        with routed:
            self._loop.run_forever()
            # What a task left running must not go on during the next run.
            while left := asyncio.all_tasks(self._loop):
                for task in left:
                    task.cancel()
                self._loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
        _idle_loops.append(self._loop)

    def stop(self, seconds: float) -> None:
        """Waits that long for the cancelled calls to clean up."""
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(seconds)
