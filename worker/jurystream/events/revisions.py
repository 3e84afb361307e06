"""Revisions, from the counters and timestamps that platforms keep."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from jurystream.messages import MalformedPostError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
UNIX_TIME = 1e9  # a fraction above this is a time in seconds


def revision_of(value: Any) -> int:
    """A number keeps its unit. An ISO 8601 time becomes microseconds since 1970."""
    if value is None:
        return 0
    with suppress(ValueError, OverflowError):
        if isinstance(value, str):
            value = int(value) if value.isdigit() else _microseconds(datetime.fromisoformat(value))
        elif isinstance(value, float) and (value.is_integer() or value > UNIX_TIME):
            value = int(value)  # not scaled: JSON writes a whole second as an integer
    if type(value) is not int:
        raise MalformedPostError("revision: neither a whole number nor an ISO 8601 time")
    if not 0 <= value < 2**63:
        raise MalformedPostError("revision: negative, before 1970, or larger than 63 bits")
    return value


def _microseconds(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
