"""The Faust agent. A record ends as a verdict, a tombstone or a dead letter before it is committed."""

import asyncio
import logging
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, TypeVar, cast

from faust import Stream
from faust.types import StreamT

from jurystream.backends.triton import LONG_TEXT
from jurystream.logs import fields
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.arrivals import Arrival, Decoder
from jurystream.stream.batches import Fetched
from jurystream.stream.consumer import Delivery
from jurystream.stream.ledger import Ledger
from jurystream.stream.outputs import Answer, Outputs, answer
from jurystream.stream.publisher import Publisher
from jurystream.stream.retrying import RetryingModerator
from jurystream.stream.writer import Record

BATCH_CHARACTERS = 64_000
BATCH_BYTES = 500_000

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Inbox:
    """One topic's records, until they are in a batch."""

    def __init__(self) -> None:
        self.records: deque[Fetched] = deque()
        self.filled = asyncio.Event()

    async def take(self, most: int) -> list[Fetched]:
        while not self.records:
            self.filled.clear()
            await self.filled.wait()
        taken: list[Fetched] = []
        size = 0
        while self.records and len(taken) < most and size < BATCH_BYTES:
            taken.append(self.records.popleft())
            size += taken[-1].size
        return taken


class Agent:
    """Batches overlap, topics take turns, and long posts have a lane of their own.

    Records about one post stay in order.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        judge: RetryingModerator,
        publisher: Publisher,
        fail: Callable[[BaseException], None],
    ) -> None:
        self.ledger, self.judge, self.publisher, self.fail = ledger, judge, publisher, fail
        self.decoder, self.outputs, self.batch_size = (
            Decoder(settings),
            Outputs(settings),
            settings.batch_size,
        )
        self.tasks: set[asyncio.Task[Any]] = set()
        self.accepting = True
        self.last_batch = 0.0
        self._inboxes = {topic: Inbox() for topic in settings.input_topics}
        # Each lane serves in the order of asking, and each topic asks for one place at a time.
        self._quick_lane, self._slow_lane = asyncio.Semaphore(settings.in_flight), asyncio.Lock()
        self._slow_queues: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._latest: dict[str | None, tuple[asyncio.Task[None], bool]] = {}  # by key: its task, and if slow

    async def moderate(self, stream: StreamT) -> None:
        try:
            await asyncio.gather(
                self._receive(cast(Stream, stream)), *map(self._serve, self._inboxes.values())
            )
        except Exception as error:  # Faust would restart the agent, and lose what it had buffered
            self.fail(error)
            await asyncio.Future()

    def drop_work(self) -> None:
        """After a rebalance, a record belongs to whoever fetches it next."""
        for inbox in self._inboxes.values():
            inbox.records.clear()
        for task in self.tasks:
            task.cancel()

    async def _receive(self, stream: Stream) -> None:
        async for event in stream.noack().events():
            for run in filter(self.ledger.arrived, cast(Delivery, event.message).runs):
                inbox = self._inboxes[run.partition.topic]
                inbox.records += run.records
                inbox.filled.set()
            event.ack()  # frees Faust's own record. Commits follow the ledger

    async def _serve(self, inbox: Inbox) -> None:
        while True:
            records = await inbox.take(self.batch_size)
            self.last_batch = time.monotonic()
            arrivals = zip(records, await self.decoder.decode(records), strict=True)
            await self._dispatch(
                [a._replace(post=None, fault=r.fault) if r.fault else a for r, a in arrivals]
            )

    async def _dispatch(self, arrivals: list[Arrival]) -> None:
        quick: list[Arrival] = []
        characters = 0
        for arrival in arrivals:
            length = len(arrival.post.text) if arrival.post else 0
            slow = length > LONG_TEXT or self._latest.get(arrival.key, (None, False))[1]
            if characters > BATCH_CHARACTERS or (slow and any(arrival.id == other.id for other in quick)):
                await self._launch(quick, slow=False)
                quick, characters = [], 0
            if slow:
                await self._launch([arrival], slow=True)
            else:
                quick.append(arrival)
                characters += length
        if quick:
            await self._launch(quick, slow=False)

    async def _launch(self, batch: list[Arrival], slow: bool) -> None:
        if not slow:  # waiting here lets the next batch grow
            await self._quick_lane.acquire()
        if not self.accepting:
            await asyncio.Future()
        batch = [arrival for arrival in batch if self.ledger.owes(arrival.message)]
        judging = self._start(self._judge_slowly(batch) if slow and batch else self._judge(batch))
        if not slow:
            judging.add_done_callback(lambda _: self._quick_lane.release())
        keys = {arrival.key for arrival in batch} - {None}
        task = self._start(self._answer(judging, {self._latest[k][0] for k in keys if k in self._latest}))
        self._latest |= dict.fromkeys(keys, (task, slow))

        def forget(_: object) -> None:
            for key in keys:
                if key in self._latest and self._latest[key][0] is task:
                    del self._latest[key]

        task.add_done_callback(forget)

    def _start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        def finished(task: asyncio.Task[Result]) -> None:
            self.tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)
        return task

    async def _judge(self, batch: list[Arrival]) -> list[Answer]:
        judged = iter(await self.judge([(arrival.post, arrival.source) for arrival in batch if arrival.post]))
        return [answer(arrival, next(judged) if arrival.post else arrival.fault) for arrival in batch]

    async def _judge_slowly(self, batch: list[Arrival]) -> list[Answer]:
        async with self._slow_queues[batch[0].source], self._slow_lane:
            return await self._judge(batch)

    async def _answer(self, judging: asyncio.Task[list[Answer]], earlier: set[asyncio.Task[None]]) -> None:
        # 1. Judge the posts.
        answers = await judging

        # 2. Let earlier records about the same posts go first.
        if earlier:
            await asyncio.wait(earlier)

        # 3. Publish in a transaction, which the broker refuses once the partitions have a new owner.
        packed: list[tuple[Answer, list[Record]]] = []

        def pack(too_large: Mapping[str, int]) -> list[Record]:
            packed[:] = (
                self.outputs.pack(a, too_large) for a in answers if self.ledger.owes(a.arrival.message)
            )
            return [record for _, records in packed for record in records]

        if answers:
            await self.publisher.publish(pack)

        # 4. Only now may the offsets be committed.
        for published, _ in packed:
            self.ledger.settle(published.arrival.message)
        _report([published for published, _ in packed])


def _report(answers: Sequence[Answer]) -> None:
    now = time.time()
    for (message, source, *_), _, cause in answers:
        metrics.LATENCY.observe(max(0, now - (message.timestamp or now)))
        if cause is not None:
            metrics.DEAD_LETTERS.labels(source).inc()
            place = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
            log.warning("dead letter", extra=fields(cause=cause, **place))
    for source, count in Counter(published.arrival.source for published in answers).items():
        metrics.RECORDS.labels(source).inc(count)
    metrics.count_verdicts([published.verdict for published in answers if published.verdict])
    log.debug("answered a batch", extra=fields(records=len(answers)))
