"""Works through a stream of jobs, several at a time."""

import threading
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue

from ax_evals.runner.scoring import Result

Job = Callable[[], Result]


def work_through(jobs: Iterator[Job], concurrency: int, keep: Callable[[Result], None]) -> None:
    """Returns when every result has been given to `keep`. It takes a job only when it can start it.

    On Ctrl-C or an error it raises at once. The jobs in flight are then the caller's to stop, and their results are
    dropped, so that being stopped is never recorded as the task's failure.
    """
    taking, stopped = threading.Lock(), threading.Event()
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def work() -> None:
        try:
            while not stopped.is_set():
                with taking:
                    job = next(jobs, None)
                if job is None or stopped.is_set():
                    break
                result = job()
                if not stopped.is_set():
                    keep(result)
        except BaseException as error:
            endings.put(error)
        else:
            endings.put(None)

    try:
        for _ in range(concurrency):
            threading.Thread(target=work, daemon=True).start()
        while concurrency:
            try:
                # It wakes regularly, since Ctrl-C does not end the wait if the system signals another thread.
                error = endings.get(timeout=0.1)
            except Empty:
                continue
            if error is not None:
                raise error
            concurrency -= 1
    finally:
        stopped.set()
