"""Logs as JSON lines on stderr, with no post text at any level."""

import json
import logging
import traceback
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from jurystream.errors import JurystreamError

# Faust and the Kafka clients only ever hold a post as bytes, inside their own objects, and log those freely.
QUOTABLE = (str, int, float, type(None), OSError, JurystreamError)


def _safe(value: Any) -> Any:
    kafka_error = isinstance(value, Exception) and type(value).__module__ == "aiokafka.errors"
    return value if kafka_error or isinstance(value, QUOTABLE) else f"<{type(value).__name__}>"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = str(_safe(record.msg))
        if isinstance(record.args, tuple) and record.args:
            try:
                event %= tuple(map(_safe, record.args))
            except (TypeError, ValueError):
                event += " (unformatted)"
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": event,
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            entry["error"] = f"{type(error).__name__}: {_safe(error)}"
            frames = traceback.extract_tb(error.__traceback__)
            if error.__cause__:
                frames += traceback.extract_tb(error.__cause__.__traceback__)
            entry["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(entry)


class OnceAMinute(logging.Filter):
    """During an outage, libraries log each of their tries. A line that gets through counts those left out."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[
            tuple[str, int], tuple[float, int]
        ] = {}  # when each last logged, and how often since

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("jurystream"):
            return True
        place, now = (record.pathname, record.lineno), monotonic()
        logged, left_out = self.places.get(place, (None, 0))
        if logged is not None and now - logged < 60:
            self.places[place] = logged, left_out + 1
            return False
        self.places[place] = now, 0
        if left_out:
            record.fields = {"left_out": left_out}
        return True


def fields(**values: Any) -> dict[str, Any]:
    """For a log call's `extra`."""
    return {"fields": values}


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    handler.addFilter(OnceAMinute())
    # Below WARNING, libraries format payloads straight into their messages.
    logging.basicConfig(
        level=max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()]),
        handlers=[handler],
        force=True,
    )
    logging.getLogger("jurystream").setLevel(level.upper())
    for subclassed in ("consumer", "member"):  # Faust logs under the names of our subclasses' modules
        logging.getLogger(f"jurystream.stream.{subclassed}").setLevel(logging.getLogger().level)
    logging.getLogger("asyncio").addFilter(_first_line)
    logging.getLogger("aiohttp.server").addFilter(_no_caller)
    logging.getLogger("mode.timers").setLevel(logging.ERROR)


def _first_line(record: logging.LogRecord) -> bool:
    """asyncio appends the repr of a failed task, which holds its exception's message."""
    record.msg = str(record.msg).partition("\n")[0]
    return True


def _no_caller(record: logging.LogRecord) -> bool:
    """For a malformed request, aiohttp names the address that it came from."""
    if isinstance(record.args, tuple):
        record.args = ("a caller",) * len(record.args)
    return True
