"""A partition's former owner never gets the last word, however long it was frozen.

Before a worker reads or writes for the partitions that it was given, it claims them:

1. It reads their committed offsets. The note beside each names the producer of its former owner.
2. It starts a producer with a name never used before, and fences those former ones.
3. It commits the same offsets with its own producer's name. The broker refuses this after a rebalance.

So whoever may write is on record for the next owner to fence, and a fenced name never comes back to life.
"""

import asyncio
import logging
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from faust.types import TP

from jurystream.logs import fields
from jurystream.settings import Settings
from jurystream.stream.clients import BrokerAwayError
from jurystream.stream.ledger import Ledger
from jurystream.stream.member import Member
from jurystream.stream.writer import Writer, fence

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Tenure:
    """From one rebalance to the next."""

    generation: int
    partitions: Collection[TP]
    writer: Writer | None = None  # once they are claimed
    committed: dict[TP, int] = field(default_factory=dict)
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)  # no commit may undo a claim


class Ownership:
    def __init__(self, settings: Settings, member: Member, ledger: Ledger) -> None:
        self.settings, self.member, self.ledger = settings, member, ledger
        self.prefix = f"{settings.group}-writer-"
        self.tenure: Tenure | None = None
        self.outage: str | None = None  # why the last claim failed

    @property
    def settled(self) -> bool:
        return self.tenure is not None and bool(self.tenure.writer or not self.tenure.partitions)

    def assigned(self, generation: int, partitions: Collection[TP]) -> None:
        self.tenure, self.outage = Tenure(generation, partitions), None

    def revoked(self) -> None:
        self.tenure = None
        self.ledger.begin({})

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
            offsets, former = self.ledger.offsets(), {tenure.writer.name}
        else:
            found = await member.run(member.committed(tenure.partitions))
            offsets = {partition: offset for partition, (offset, _) in found.items()}
            former = {note for _, note in found.values() if note and note.startswith(self.prefix)}
        if tenure is not self.tenure:
            return

        fencing = [asyncio.to_thread(fence, settings, name) for name in former if settings.kafka_transactions]
        starting = asyncio.to_thread(Writer, settings, self.prefix + uuid.uuid4().hex[:16])
        writer, _ = await asyncio.gather(starting, asyncio.gather(*fencing))
        if tenure is not self.tenure:
            return

        await member.run(member.commit_in(tenure.generation, offsets, writer.name, seek=first))
        tenure.writer, tenure.committed = writer, offsets
        if first and tenure is self.tenure:
            self.ledger.begin(offsets)
            log.info("claimed partitions", extra=fields(count=len(offsets), generation=tenure.generation))

    async def commit(self) -> None:
        """One try. What it does not commit goes with the next, or is read again."""
        if not (tenure := self.tenure) or not tenure.writer or tenure.lock.locked():
            return
        async with tenure.lock:
            if moved := dict(self.ledger.offsets().items() - tenure.committed.items()):
                with suppress(BrokerAwayError):
                    note = tenure.writer.name
                    await self.member.run(self.member.commit_in(tenure.generation, moved, note, seek=False))
                    tenure.committed |= moved
