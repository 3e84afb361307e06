"""Which record is the last word on a post. Workers and the readers of their topics follow this one rule."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

HEADER = "jurystream-origin"


class Origin(NamedTuple):
    """The input record that a label, a distribution or a tombstone answers."""

    revision: int
    exact: bool  # False for a deletion or an unreadable record: it has at least the revision that it replaced
    timestamp: int  # in milliseconds
    partition: int
    offset: int

    def encode(self) -> bytes:
        form = b'{"revision":%d,"exact":%b,"timestamp":%d,"partition":%d,"offset":%d}'
        return form % (self.revision, b"true" if self.exact else b"false", *self[2:])

    @staticmethod
    def decode(value: bytes | str | None) -> "Origin | None":
        try:
            return _ORIGIN.validate_json(value or b"")
        except ValidationError:
            return None

    @staticmethod
    def of(headers: Any) -> "Origin | None":
        """From a record's headers, as a Kafka client gives them. None if an earlier release wrote it."""
        return Origin.decode(dict(headers or ()).get(HEADER))


_ORIGIN = TypeAdapter(Origin)


def is_stale(new: Origin | None, held: Origin | None) -> bool:
    """Whether a record that has just come is older than the one that is held for the same key.

    A record that is answered again is not stale, so a later model's verdict replaces an earlier one's.
    """
    if new is None or held is None:
        return False

    # 1. The lower revision is older. But a deletion's is only a floor, and after one a post may begin at 0.
    lower, higher = (new, held) if new.revision < held.revision else (held, new)
    if lower.revision < higher.revision and lower.exact and (higher.exact or lower.revision > 0):
        return lower is new

    # 2. Within a partition, offsets decide. A lower one with a later time is from a topic that was made anew.
    if new.partition == held.partition:
        return new.offset < held.offset and new.timestamp <= held.timestamp

    # 3. Between partitions, only the time can tell.
    return (new.timestamp, new.partition) < (held.timestamp, held.partition)


class LastWords:
    """The origin of the last word on each key, deleted ones too. With `most`, only on the latest so many."""

    def __init__(self, most: int | None = None) -> None:
        self.most = most
        self.origins: OrderedDict[Hashable, Origin | None] = OrderedDict()

    def accept(self, key: Hashable, origin: Origin | None) -> bool:
        """Whether this record is now the last word on its key. If not, ignore it."""
        if is_stale(origin, self.origins.get(key)):
            return False
        self.origins[key] = origin
        self.origins.move_to_end(key)
        if self.most and len(self.origins) > self.most:
            self.origins.popitem(last=False)
        return True
