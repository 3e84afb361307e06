"""A partition's former owner never gets the last word, however long it was frozen.

Before a worker reads or writes for the partitions that it was given, it claims them:

1. It reads their committed offsets. The note beside each names the producer of its former owner.
2. It starts a producer with a name never used before, and fences those former ones.
3. It commits the same offsets with its own producer's name. The broker refuses this after a rebalance.

So whoever may write is on record for the next owner to fence, and a fenced name never comes back to life.
"""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from faust.types import TP

from jurystream.events.keying import Keying
from jurystream.logs import fields
from jurystream.settings import Settings
from jurystream.stream.clients import BrokerAwayError, Cluster
from jurystream.stream.ledger import Ledger
from jurystream.stream.member import PATIENCE, Member
from jurystream.stream.notes import Note
from jurystream.stream.writer import Writer, fence

LAST_WRITE = 3  # seconds for which a rebalance waits for a transaction and its commit
IDS_HOLD = 1  # second between looks at the topics' ids

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Tenure:
    """From one rebalance to the next."""

    generation: int
    partitions: Collection[TP]
    writer: Writer | None = None  # once they are claimed
    topic_ids: Mapping[str, str] = field(default_factory=dict)
    committed: dict[TP, Note] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # no commit may undo a claim


class Ownership:
    def __init__(self, settings: Settings, member: Member, ledger: Ledger) -> None:
        self.settings, self.member, self.ledger = settings, member, ledger
        self.prefix = f"{settings.group}-writer-"
        self.tenure: Tenure | None = None
        self.outage: str | None = None  # why the last claim failed
        self.keyings = {topic: Keying() for topic in settings.input_topics}
        self.writing = asyncio.Lock()  # held from the start of a transaction until its offsets are committed
        self.on_revoked: Callable[[], None] = lambda: None
        self._cluster, self._ids_seen = Cluster(settings), 0.0
        self._topic_ids: dict[str, str] = {}  # the latest of any tenure

    @property
    def settled(self) -> bool:
        return self.tenure is not None and bool(self.tenure.writer or not self.tenure.partitions)

    def assigned(self, generation: int, partitions: Collection[TP]) -> None:
        self.tenure, self.outage = Tenure(generation, partitions), None

    async def give_up(self) -> None:
        """Commit what is answered, so that the next owner does not repeat it, and drop the rest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_WRITE), self.writing:
                await self.commit()
        self._end()

    def _end(self) -> None:
        self.tenure = None
        self.ledger.begin({})
        self.on_revoked()

    async def check_topics(self, at_once: bool) -> None:
        """If a topic was deleted and made again, its offsets mean nothing, and the claim starts over."""
        if not (tenure := self.tenure) or not (at_once or time.monotonic() - self._ids_seen > IDS_HOLD):
            return
        with suppress(BrokerAwayError):
            found = await asyncio.to_thread(self._cluster.topic_ids, tenure.topic_ids, LAST_WRITE)
            if found != tenure.topic_ids and tenure is self.tenure:
                self._end()
                self.assigned(tenure.generation, tenure.partitions)
        self._ids_seen = time.monotonic()

    async def begin(self) -> bool:
        """Claim the partitions, unless that is done, and say whether they can be read.

        This seeks, so only the task that fetches may call it. A fetch that was still waiting from before the
        rebalance would take the first records, and drop them.
        """
        if (tenure := self.tenure) and tenure.partitions and not tenure.writer:
            await self._try_claim(tenure)
        return bool(tenure and tenure is self.tenure and tenure.writer)

    async def writer(self) -> Writer | None:
        """The producer for what the ledger now owes. None if there is none for the moment."""
        if not (tenure := self.tenure) or not tenure.writer:
            return None
        if tenure.writer.broken:
            await self._try_claim(tenure)
        return tenure.writer if tenure is self.tenure and not tenure.writer.broken else None

    async def _try_claim(self, tenure: Tenure) -> None:
        outage = None
        try:
            async with tenure.lock:
                await self._claim(tenure)
        except BrokerAwayError as error:
            outage = str(error)
        if tenure is self.tenure:
            if outage and outage != self.outage:
                log.warning("waiting to claim partitions", extra=fields(cause=outage))
            self.outage = outage

    async def _claim(self, tenure: Tenure) -> None:
        settings, member, first = self.settings, self.member, tenure.writer is None
        if tenure.writer:  # it broke, perhaps because others fenced it: then the notes name theirs
            notes, former = self.ledger.notes(), {tenure.writer.name}
        else:
            notes = await self._inherit(tenure)
            former = {note.writer for note in notes.values() if note.writer.startswith(self.prefix)}
        if tenure is not self.tenure:
            return

        fencing = [asyncio.to_thread(fence, settings, name) for name in former if settings.kafka_transactions]
        starting = asyncio.to_thread(Writer, settings, self.prefix + uuid.uuid4().hex[:16])
        writer, _ = await asyncio.gather(starting, asyncio.gather(*fencing))
        if tenure is not self.tenure:
            return

        notes = self._signed(notes, tenure, writer)
        await member.run(member.commit_in(tenure.generation, notes, seek=first))
        tenure.writer, tenure.committed = writer, notes
        if first and tenure is self.tenure:
            self.ledger.begin(notes)
            log.info("claimed partitions", extra=fields(count=len(notes), generation=tenure.generation))

    async def _inherit(self, tenure: Tenure) -> dict[TP, Note]:
        """The ids are read first. If a topic is made again after that, `check_topics` sees it."""
        topics = {partition.topic for partition in tenure.partitions}
        tenure.topic_ids = await asyncio.to_thread(self._cluster.topic_ids, topics, PATIENCE)
        for topic, topic_id in tenure.topic_ids.items():
            if self._topic_ids.get(topic, topic_id) != topic_id:
                log.warning(
                    "an input topic was made anew, and is read from its start", extra=fields(topic=topic)
                )
                self.keyings[topic].forget()
            self._topic_ids[topic] = topic_id
        notes = await self.member.run(self.member.committed(tenure.partitions, tenure.topic_ids))
        for topic in topics:
            if known := {note.keyed_by_id for tp, note in notes.items() if tp.topic == topic} - {None}:
                self.keyings[topic].earlier = all(known)
        return notes

    def _signed(self, notes: Mapping[TP, Note], tenure: Tenure, writer: Writer) -> dict[TP, Note]:
        keyed = {topic: keying.by_id for topic, keying in self.keyings.items()}
        return {
            tp: Note(note.offset, writer.name, tenure.topic_ids[tp.topic], keyed[tp.topic], note.answered)
            for tp, note in notes.items()
        }

    async def commit(self) -> None:
        """One try. What it does not commit goes with the next, or is read again."""
        if not (tenure := self.tenure) or not tenure.writer:
            return
        async with tenure.lock:
            notes = self._signed(self.ledger.notes(), tenure, tenure.writer) if tenure is self.tenure else {}
            if moved := {tp: note for tp, note in notes.items() if note != tenure.committed[tp]}:
                with suppress(BrokerAwayError):
                    await self.member.run(self.member.commit_in(tenure.generation, moved, seek=False))
                    tenure.committed |= moved
