from collections.abc import Sequence
from operator import methodcaller
from typing import NamedTuple, Self, cast

from confluent_kafka import Message

from jurystream.errors import JurystreamError
from jurystream.messages import Post

Headers = Sequence[tuple[str, bytes | None]]

# If a header's name is not UTF-8, the client returns with an error pending. Python checks for that after
# this call, but not after a plain `message.headers()` once it has optimised that.
_headers_of = methodcaller("headers")


class RegistryAwayError(JurystreamError):
    """The registry can't be asked now. That is no fault of the record, so read it again later."""


class Record(NamedTuple):
    """A Kafka record, whichever client fetched it."""

    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    timestamp_ms: int = 0

    @classmethod
    def of(cls, message: Message) -> Self:
        try:
            headers = cast(Headers, _headers_of(message) or ())
        except (SystemError, UnicodeDecodeError):
            headers = ()
            message.set_headers([])  # or the next call gives a half-made list, which crashes Python
        return cls(message.key(), message.value(), headers, message.timestamp()[1])


class Event(NamedTuple):
    """A post; a fault, for a dead letter; an id alone, for a deletion; or nothing, for a record to skip."""

    id: str | None = None  # a fault has it too, if it can be told
    post: Post | None = None
    fault: str | None = None
    revision: int = 0
    key_id: str | None = None  # the id that the key would be. `Keying` says whether it is one

    @property
    def rests_on_its_key(self) -> bool:
        return self.id is None and self.key_id is not None


SKIP = Event()
