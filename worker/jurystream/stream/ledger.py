"""Which fetched records are still owed their outputs. Commits follow this, and nothing else."""

from collections import Counter, OrderedDict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from faust.types import TP, Message

from jurystream.errors import JurystreamError
from jurystream.stream.batches import Fetched

# For each topic, so that one topic's backlog leaves room for the others.
MOST_RECORDS = 3000
MOST_BYTES = 4_000_000


class SkippedRecordError(JurystreamError):
    pass


class Run(NamedTuple):
    """A partition's next records, between the offsets where fetching stood before and after."""

    partition: TP
    start: int
    records: Sequence[Fetched]
    end: int


@dataclass
class Page:
    end: int
    owed: OrderedDict[int, Fetched] = field(default_factory=OrderedDict)


class Ledger:
    def __init__(self) -> None:
        self.begin({})

    def begin(self, offsets: Mapping[TP, int]) -> None:
        """Fetching starts anew from these offsets, so nothing that was fetched before is owed."""
        self.pages = {partition: Page(offset) for partition, offset in offsets.items()}
        self.records: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self._unseen: deque[Run] = deque()  # fetched, but not yet at the agent

    def has_room(self, topic: str) -> bool:
        return self.records[topic] < MOST_RECORDS and self.bytes[topic] < MOST_BYTES

    def fetched(self, run: Run) -> None:
        (topic, number), page = run.partition, self.pages[run.partition]
        if run.start != page.end:
            raise SkippedRecordError(
                f"{topic} partition {number} jumped from offset {page.end} to {run.start}"
            )
        if page.owed and run.end < page.end:
            raise SkippedRecordError(f"{topic} partition {number} went back to offset {run.end}")
        page.end = run.end
        if run.records:
            page.owed.update((record.offset, record) for record in run.records)
            self._unseen.append(run)
            self.records[topic] += len(run.records)
            self.bytes[topic] += sum(record.size for record in run.records)

    def owes(self, record: Message) -> bool:
        """False for a record from before a rebalance."""
        page = self.pages.get(record.tp)
        return page is not None and page.owed.get(record.offset) is record

    def arrived(self, run: Run) -> bool:
        """Note that a run reached the agent, and say whether it holds records that are owed."""
        if not (run.records and self.owes(run.records[0])):
            return False
        if (due := self._unseen.popleft()) is not run:
            (topic, number), offset = due.partition, due.records[0].offset
            raise SkippedRecordError(f"Faust skipped {topic} partition {number} offset {offset}")
        return True

    def settle(self, record: Message) -> None:
        if self.owes(record):
            self.bytes[record.topic] -= self.pages[record.tp].owed.pop(record.offset).size
            self.records[record.topic] -= 1

    def offsets(self) -> dict[TP, int]:
        """What may be committed: the oldest record that is owed, or else the next to come."""
        return {partition: next(iter(page.owed), page.end) for partition, page in self.pages.items()}
