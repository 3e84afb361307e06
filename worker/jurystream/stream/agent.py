"""The Faust agent. A record ends as a verdict, a tombstone or a dead letter before it is committed."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import cast

from faust import Stream
from faust.types import StreamT

from jurystream.logs import fields
from jurystream.messages import Post, Verdict
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.arrivals import Arrival, Decoder
from jurystream.stream.batches import Fetched
from jurystream.stream.consumer import Delivery
from jurystream.stream.lanes import Lane, Outcome
from jurystream.stream.ledger import Ledger
from jurystream.stream.order import Order, Turn
from jurystream.stream.outputs import Answer, Outputs
from jurystream.stream.publisher import Publisher
from jurystream.stream.retrying import RetryingModerator
from jurystream.stream.writer import Record

BATCH_CHARACTERS = 64_000
BATCH_BYTES = 500_000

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
    """Batches overlap, topics take turns, and slow posts have lanes of their own.

    1. A record takes its turn behind the earlier ones about the same post.
    2. It is judged in a batch, in lanes, or both.
    3. Once it is that post's first, its outputs go in a transaction, which the broker refuses if the
       partitions have a new owner.
    4. Only then may its offset be committed.
    """

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        decoder: Decoder,
        judge: RetryingModerator,
        lanes: Sequence[Lane],
        publisher: Publisher,
        fail: Callable[[BaseException], None],
    ) -> None:
        self.ledger, self.decoder, self.judge, self.lanes = ledger, decoder, judge, lanes
        self.publisher, self.fail = publisher, fail
        self.outputs, self.batch_size = Outputs(settings), settings.batch_size
        self.tasks: set[asyncio.Future[None]] = set()
        self.accepting = True
        self.last_batch = 0.0
        self._inboxes = {topic: Inbox() for topic in settings.input_topics}
        self._batches = asyncio.Semaphore(settings.in_flight)  # each topic asks for one place at a time
        self._order = Order()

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
        self._order = Order()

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
            await self.dispatch(await self.decoder.decode(records))

    async def dispatch(self, arrivals: Iterable[Arrival]) -> None:
        """Returns once all are under way."""
        await self._unless_stopping()
        order, characters = self._order, 0
        batches: list[list[Turn]] = [[]]
        for turn in [order.enter(arrival) for arrival in arrivals if self.ledger.owes(arrival.message)]:
            if (post := turn.arrival.post) and self._enters_a_lane(turn, post, None):
                continue
            if characters > BATCH_CHARACTERS:
                batches.append([])
                characters = 0
            batches[-1].append(turn)
            characters += len(post.text) if post else 0
        for batch in filter(None, batches):
            await self._batches.acquire()  # waiting here lets the next batch grow
            await self._unless_stopping()
            judging = self._start(self._judge(batch if order is self._order else []))
            judging.add_done_callback(lambda _: self._batches.release())

    async def _unless_stopping(self) -> None:
        if not self.accepting:
            await asyncio.Future()

    def _start(self, work: Awaitable[None]) -> asyncio.Future[None]:
        def finished(task: asyncio.Future[None]) -> None:
            self.tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        self.tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(finished)
        return task

    async def _judge(self, batch: list[Turn]) -> None:
        entries = [(turn.arrival.post, turn.arrival.source) for turn in batch if turn.arrival.post]
        outcomes, ready = iter(await self.judge(entries)), []
        for turn in batch:
            post = turn.arrival.post
            outcome = next(outcomes) if post else turn.arrival.fault
            if not (post and isinstance(outcome, Verdict) and self._enters_a_lane(turn, post, outcome)):
                ready += self._order.finish(turn, outcome)
        self._publish(ready)

    def _enters_a_lane(self, turn: Turn, post: Post, verdict: Verdict | None) -> bool:
        for number, lane in enumerate(self.lanes):
            if lane.wants(post, verdict):
                self.ledger.entered_a_lane(turn.arrival.message)
                self._start(self._follow(self.lanes[number:], turn, post, verdict))
                return True
        return False

    async def _follow(self, lanes: Sequence[Lane], turn: Turn, post: Post, verdict: Verdict | None) -> None:
        outcome: Outcome = await lanes[0].take(post, turn.arrival.source, verdict)
        for lane in lanes[1:]:
            if isinstance(outcome, Verdict) and lane.wants(post, outcome):
                outcome = await lane.take(post, turn.arrival.source, outcome)
        self._publish(self._order.finish(turn, outcome))

    def _publish(self, answers: list[Answer]) -> None:
        packed: list[tuple[Answer, list[Record]]] = []

        def pack(too_large: Mapping[str, int]) -> list[Record]:
            packed[:] = (
                self.outputs.pack(a, too_large) for a in answers if self.ledger.owes(a.arrival.message)
            )
            return [record for _, records in packed for record in records]

        def settle() -> None:
            for published, _ in packed:
                self.ledger.settle(published.arrival.message)
            _report([published for published, _ in packed])

        if answers:
            self._start(self.publisher.publish(pack, settle))


def _report(answers: Sequence[Answer]) -> None:
    now = time.time()
    for published in answers:
        message, source, cause = published.arrival.message, published.arrival.source, published.cause
        metrics.LATENCY.observe(max(0, now - (message.timestamp or now)))
        if published.stale:
            metrics.STALE.labels(source).inc()
        if cause is not None:
            metrics.DEAD_LETTERS.labels(source).inc()
            place = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
            log.warning("dead letter", extra=fields(cause=cause, **place))
    for source, count in Counter(published.arrival.source for published in answers).items():
        metrics.RECORDS.labels(source).inc(count)
    metrics.count_verdicts([published.verdict for published in answers if published.verdict])
    log.debug("answered a batch", extra=fields(records=len(answers)))
