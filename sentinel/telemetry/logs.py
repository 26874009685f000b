"""Logs: readable on a terminal and JSON otherwise, of transitions and never of single readings."""

import contextlib
import logging
import sys
import time
from collections.abc import Sequence

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from sentinel.config.redaction import redacted
from sentinel.config.service import LogSettings
from sentinel.core.dates import with_dates
from sentinel.records import Event

log = structlog.get_logger()

# A gateway's return can change 100,000 states at once. MQTT still carries each event.
_MOST_LINES_A_STEP = 200
_MOST_LIBRARY_LINES_A_MINUTE = 10


class _StandardError(logging.StreamHandler):  # type: ignore[type-arg]
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk or a closed pipe takes the log with it, but must not take the daemon."""
        with contextlib.suppress(OSError):
            if not isinstance(sys.exception(), OSError):
                super().handleError(record)


class _LibraryLimit(logging.Filter):
    """A library may log the same trouble for every packet."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = self._lines = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name == "sentinel":
            return True
        minute = int(time.monotonic() // 60)
        self._minute, self._lines = minute, self._lines + 1 if minute == self._minute else 1
        return self._lines <= _MOST_LIBRARY_LINES_A_MINUTE


def _without_credentials(_: WrappedLogger, __: str, fields: EventDict) -> EventDict:
    """These fields can hold the words of a library, which may repeat a URL."""
    return {
        key: redacted(value) if key in ("event", "cause", "exception") and isinstance(value, str) else value
        for key, value in fields.items()
    }


def _printable(_: WrappedLogger, __: str, fields: EventDict) -> EventDict:
    """Names come from the network, and must not steer a terminal or forge a line."""
    return {
        key: repr(value)
        if isinstance(value, str) and key != "exception" and not value.isprintable()
        else value
        for key, value in fields.items()
    }


def configure_logs(settings: LogSettings) -> None:
    """Send the daemon's logs, and its libraries' warnings, to standard error."""
    terminal = sys.stderr.isatty()
    as_text = terminal if settings.format == "auto" else settings.format == "text"
    stamp = structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S" if as_text else "iso", utc=not as_text)
    rendering: list[Processor] = [structlog.processors.JSONRenderer()]
    if as_text:
        rendering = [
            _printable,
            structlog.dev.ConsoleRenderer(colors=terminal, sort_keys=False, pad_event_to=22),
        ]
    handler = _StandardError()
    if terminal and as_text:
        # A line may be written over a compile's progress, and must leave none of it.
        handler.terminator = "\x1b[K\n"
    handler.addFilter(_LibraryLimit())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.processors.add_log_level,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                stamp,
                # Plain tracebacks: a rich one would show local variables, and so the password.
                structlog.processors.format_exc_info,
                _without_credentials,
                *rendering,
            ]
        )
    )
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("sentinel").setLevel(level)
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("sentinel"),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )


def _level(event: Event) -> int:
    if event.kind == "expired":
        return logging.DEBUG
    if event.kind != "source":
        return logging.WARNING if event.details.get("active") else logging.INFO
    if event.details["state"] in ("suspect", "quarantined", "silent"):
        return logging.INFO if event.details.get("muted") else logging.WARNING
    return logging.DEBUG if event.details["previous"] == "learning" else logging.INFO


def log_events(stream: str, events: Sequence[Event]) -> None:
    if not events:
        return
    is_enabled_for = log.is_enabled_for
    shown = [event for event in events if is_enabled_for(_level(event))]
    for event in shown[:_MOST_LINES_A_STEP]:
        details = {"source": event.source, "fleet": event.fleet or None, **with_dates(event.details)}
        keys = ("source", "fleet", "state", "previous", "reason", "limit", "since", "summary")
        fields = {key: details[key] for key in keys if details.get(key) is not None}
        name = "source_changed" if event.kind == "source" else event.kind
        log.log(_level(event), name, **fields, **({"stream": stream} if stream else {}))
    if len(shown) > _MOST_LINES_A_STEP:
        log.warning("events_not_logged", stream=stream, count=len(shown) - _MOST_LINES_A_STEP)
