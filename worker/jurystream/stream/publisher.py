"""Publishing that ends only when the broker has committed every record."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from jurystream.logs import fields
from jurystream.stream.ownership import Ownership
from jurystream.stream.writer import Record, Refusal

TRANSACTION_RECORDS = 2000
MEMORY = 60  # seconds for which what was learnt of a topic's limit holds
LONGEST_PAUSE = 8

# Makes the records that are still owed, each below the size given for its topic if it can.
Pack = Callable[[Mapping[str, int]], Sequence[Record]]

log = logging.getLogger(__name__)


class Parcel(NamedTuple):
    pack: Pack
    settle: Callable[[], None]
    committed: asyncio.Future[None]


class Publisher:
    """One transaction at a time, for all the batches that wait. After a failure all go again, in order.

    Offsets are committed after each, so a crash repeats one transaction at most.
    """

    def __init__(self, ownership: Ownership) -> None:
        self.ownership = ownership
        self.refusal: str | None = None  # why writes fail, until one succeeds
        self._waiting: deque[Parcel] = deque()
        self._work = asyncio.Event()
        self._pause = 0.0
        # A topic's size limit is learnt from its refusals, which takes no permission to read its settings.
        self._rooms: dict[str, int] = {}  # the most bytes to send it at once
        self._too_large: dict[str, int] = {}  # the smallest record that it refused alone
        self._learnt = 0.0
        self._whole_until = 0.0  # cutting did not help, so records wait whole for the limit to be raised

    def publish(self, pack: Pack, settle: Callable[[], None]) -> asyncio.Future[None]:
        """Records go in the order of these calls, unless the result is cancelled first."""
        self._waiting.append(parcel := Parcel(pack, settle, asyncio.get_running_loop().create_future()))
        self._work.set()
        return parcel.committed

    async def run(self) -> NoReturn:
        while True:
            self._waiting = deque(parcel for parcel in self._waiting if not parcel.committed.done())
            if not self._waiting:
                self._recovered()
                self._work.clear()
                await self._work.wait()
                continue
            async with self.ownership.writing:
                pause = await self._transact()
            await asyncio.sleep(pause)

    async def _transact(self) -> float:
        """Returns the seconds to wait before the next."""
        if not (writer := await self.ownership.writer()):
            return 0.5
        if not self.refusal and time.monotonic() - self._learnt > MEMORY:
            self._rooms, self._too_large = {}, {}
        parcels: list[Parcel] = []
        records: list[Record] = []
        for parcel in self._waiting:
            if parcel.committed.cancelled() or len(records) >= (1 if self.refusal else TRANSACTION_RECORDS):
                break
            parcels.append(parcel)
            records += parcel.pack(self._too_large)
        if records and (refusal := await asyncio.to_thread(writer.write, records, dict(self._rooms))):
            return 0 if self._learn(refusal) else self._back_off(refusal)
        self._recovered()
        for parcel in parcels:
            parcel.settle()
            if not parcel.committed.done():
                parcel.committed.set_result(None)
        await self.ownership.commit()
        return 0

    def _learn(self, refusal: Refusal) -> bool:
        """Whether the records can go in another shape."""
        if not (topic := refusal.topic) or not (sizes := refusal.sizes):
            return False
        self._learnt = time.monotonic()
        if len(sizes) > 1:
            self._rooms[topic] = min(self._rooms.get(topic, sum(sizes)), sum(sizes)) // 3
        elif self._learnt < self._whole_until:
            return False
        elif sizes[0] < self._too_large.get(topic, sizes[0] + 1):
            self._too_large[topic] = sizes[0]
        else:  # not even the shortest form fits: that is the topic's fault, and no post is cut for it
            self._too_large.clear()
            self._whole_until = self._learnt + MEMORY
            return False
        return True

    def _back_off(self, refusal: Refusal) -> float:
        cause = (
            f"Kafka did not take a write{f' to {refusal.topic}' if refusal.topic else ''}: {refusal.cause}"
        )
        if cause != self.refusal:
            log.warning("a write failed, and will be tried again", extra=fields(cause=cause))
        self.refusal, self._pause = cause, min(self._pause * 2 or 0.25, LONGEST_PAUSE)
        return self._pause

    def _recovered(self) -> None:
        if self.refusal:
            log.info("writes no longer fail")
            self.refusal, self._pause, self._learnt, self._whole_until = None, 0, 0, 0
