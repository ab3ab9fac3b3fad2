"""One JSON line for each event, on stderr. An exception's message may quote users' data, so it is left out."""

import logging
import sys
import traceback

import msgspec
import structlog

log = structlog.get_logger()


def describe(error: BaseException) -> dict[str, object]:
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "sqlstate": getattr(error, "sqlstate", None),
        "stack": [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames],
    }


class _LibraryHandler(logging.Handler):
    """Logs a library's message without the values that it would fill in."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        event = str(record.msg).partition("\n")[0].partition(": ")[0]
        log.log(record.levelno, event, logger=record.name, **(describe(error) if error else {}))


def configure_logs(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            lambda _logger, _method, event: msgspec.json.encode(event),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    # Below warning, libraries log tokens and whole messages.
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
