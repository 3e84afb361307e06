"""Which fetched records are still owed their outputs. Commits follow this, and nothing else."""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import NamedTuple

from faust.types import TP, Message

from jurystream.errors import JurystreamError
from jurystream.stream.batches import Fetched
from jurystream.stream.notes import Note, Span

# For each topic, so that one topic's backlog leaves room for the others.
MOST_RECORDS = 3000
MOST_BYTES = 4_000_000
MOST_BYTES_IN_LANES = 64_000_000  # on top of those, or a few pictures would keep all texts waiting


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
    ahead: deque[Span]  # answered by a former owner, and not yet fetched past
    owed: OrderedDict[int, Fetched] = field(default_factory=OrderedDict)
    in_lanes: set[int] = field(default_factory=set)  # offsets among the owed
    passed: int = 0  # the offset after the last that is answered

    @property
    def offset(self) -> int:
        """What may be committed: the oldest record that is owed, or else the next to come."""
        return next(iter(self.owed), self.end)

    def unanswered(self, records: Sequence[Fetched]) -> Iterator[Fetched]:
        for record in records:
            self.pass_to(record.offset)
            # A report of expired offsets stands at the first of them, and is owed for the rest.
            if not self.ahead or record.offset < self.ahead[0][0] or (record.fault and record.key is None):
                yield record

    def pass_to(self, offset: int) -> None:
        while self.ahead and self.ahead[0][1] <= offset:
            self.passed = max(self.passed, self.ahead.popleft()[1])

    def answered(self) -> list[Span]:
        """Those after `offset`."""
        last = self.end if self.ahead and self.ahead[0][0] < self.end else self.passed
        edges = [*takewhile(lambda offset: offset < last, self.owed), last]
        between = [(before + 1, after) for before, after in pairwise(edges) if before + 1 < after]
        return between + [(max(first, self.end), end) for first, end in self.ahead]


class Ledger:
    def __init__(self) -> None:
        self.begin({})

    def begin(self, notes: Mapping[TP, Note]) -> None:
        """Fetching starts anew from these offsets, so nothing that was fetched before is owed."""
        self.pages = {partition: Page(note.offset, deque(note.answered)) for partition, note in notes.items()}
        self.records: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.bytes_in_lanes: Counter[str] = Counter()
        self._unseen: deque[Run] = deque()  # fetched, but not yet at the agent

    def has_room(self, topic: str) -> bool:
        most_bytes = MOST_BYTES + min(self.bytes_in_lanes[topic], MOST_BYTES_IN_LANES)
        return self.records[topic] < MOST_RECORDS and self.bytes[topic] < most_bytes

    def fetched(self, run: Run) -> Run:
        """Returns the run without the records that a former owner has answered."""
        (topic, number), page = run.partition, self.pages[run.partition]
        if run.start != page.end:
            raise SkippedRecordError(
                f"{topic} partition {number} jumped from offset {page.end} to {run.start}"
            )
        if page.owed and run.end < page.end:
            raise SkippedRecordError(f"{topic} partition {number} went back to offset {run.end}")
        if run.end < page.end:  # the log was cut back, so these offsets will be other records'
            page.ahead, page.passed = deque(), 0
        if page.ahead:
            run = run._replace(records=list(page.unanswered(run.records)))
            page.pass_to(run.end)
        page.end = run.end
        if run.records:
            page.owed.update((record.offset, record) for record in run.records)
            self._unseen.append(run)
            self.records[topic] += len(run.records)
            self.bytes[topic] += sum(record.size for record in run.records)
        return run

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

    def entered_a_lane(self, record: Message) -> None:
        if self.owes(record):
            page = self.pages[record.tp]
            page.in_lanes.add(record.offset)
            self.bytes_in_lanes[record.topic] += page.owed[record.offset].size

    def settle(self, record: Message) -> None:
        if self.owes(record):
            page = self.pages[record.tp]
            page.passed = max(page.passed, record.offset + 1)
            size = page.owed.pop(record.offset).size
            self.bytes[record.topic] -= size
            self.records[record.topic] -= 1
            if record.offset in page.in_lanes:
                page.in_lanes.remove(record.offset)
                self.bytes_in_lanes[record.topic] -= size

    def offsets(self) -> dict[TP, int]:
        return {partition: page.offset for partition, page in self.pages.items()}

    def notes(self) -> dict[TP, Note]:
        return {tp: Note(page.offset, answered=page.answered()) for tp, page in self.pages.items()}
