"""Which fetched records are still owed their outputs. Commits follow this, and nothing else."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field

from faust.types import TP, Message

from jurystream.errors import JurystreamError

MOST_RECORDS = 3000
MOST_BYTES = 16_000_000


class SkippedRecordError(JurystreamError):
    pass


@dataclass
class Page:
    owed: OrderedDict[int, Message] = field(default_factory=OrderedDict)
    unseen: deque[Message] = field(default_factory=deque)  # fetched, but not yet at the agent
    end: int = 0


def _size(message: Message) -> int:
    return len(message.key or b"") + len(message.value or b"")


class Ledger:
    def __init__(self) -> None:
        self.pages: dict[TP, Page] = {}
        self.records = 0
        self.bytes = 0

    @property
    def full(self) -> bool:
        return self.records >= MOST_RECORDS or self.bytes >= MOST_BYTES

    def reset(self) -> None:
        """The consumer goes back to the committed offsets, so everything owed will be fetched anew."""
        self.pages.clear()
        self.records = self.bytes = 0

    def fetched(self, message: Message) -> None:
        page = self.pages.get(message.tp) or self.pages.setdefault(message.tp, Page())
        if message.offset < page.end:
            raise SkippedRecordError(
                f"{message.topic} partition {message.partition} went back to offset {message.offset}"
            )
        page.owed[message.offset] = message
        page.unseen.append(message)
        page.end = message.offset + 1
        self.records += 1
        self.bytes += _size(message)

    def owes(self, message: Message) -> bool:
        """False for a record from before a rebalance."""
        page = self.pages.get(message.tp)
        return page is not None and page.owed.get(message.offset) is message

    def arrived(self, message: Message) -> bool:
        """Note that a record reached the agent, and say whether it is owed."""
        if not self.owes(message):
            return False
        if (due := self.pages[message.tp].unseen.popleft()) is not message:
            raise SkippedRecordError(
                f"Faust skipped {due.topic} partition {due.partition} offset {due.offset}"
            )
        return True

    def settle(self, message: Message) -> None:
        if self.owes(message):
            del self.pages[message.tp].owed[message.offset]
            self.records -= 1
            self.bytes -= _size(message)

    def committable(self, partition: TP) -> int | None:
        """The oldest record that is owed, or else the next to come. Gaps in the offsets don't matter."""
        page = self.pages.get(partition)
        return next(iter(page.owed), page.end) if page else None
