"""The Faust agent. A record ends as a verdict, a tombstone or a dead letter before it is committed."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import cast

from confluent_kafka import KafkaError
from faust import Stream
from faust.types import Message, StreamT

from jurystream.backends.triton import LONG_TEXT
from jurystream.logs import fields
from jurystream.messages import Verdict
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.arrivals import Arrival, Decoder
from jurystream.stream.dead_letters import LARGEST_VALUE, dead_letter
from jurystream.stream.ledger import Ledger
from jurystream.stream.patience import PatientJudge
from jurystream.stream.publisher import Publisher, Record

LULL = 0.001  # seconds without a further record, after which a batch goes as it is
BATCH_CHARACTERS = 64_000

log = logging.getLogger(__name__)


class Agent:
    """Batches overlap, and long posts take a lane of their own. Records about one post stay in order."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        judge: PatientJudge,
        publisher: Publisher,
        fail: Callable[[BaseException], None],
    ) -> None:
        self.settings, self.ledger, self.judge, self.publisher, self.fail = (
            settings,
            ledger,
            judge,
            publisher,
            fail,
        )
        self.tasks: set[asyncio.Task[None]] = set()
        self.decoder = Decoder(settings)
        self.accepting = True
        self.last_batch = 0.0
        self._lanes = {False: asyncio.Semaphore(settings.in_flight), True: asyncio.Semaphore(1)}
        self._latest: dict[str | None, tuple[asyncio.Task[None], bool]] = {}  # by key: its task, and if slow

    async def moderate(self, stream: StreamT) -> None:
        inbox: asyncio.Queue[Message] = asyncio.Queue(self.settings.batch_size)
        try:
            await asyncio.gather(self._receive(cast(Stream, stream), inbox), self._gather(inbox))
        except Exception as error:  # Faust would restart the agent, and lose what it had buffered
            self.fail(error)
            await asyncio.Future()

    async def _receive(self, stream: Stream, inbox: asyncio.Queue[Message]) -> None:
        async for event in stream.noack().events():
            await inbox.put(event.message)
            event.ack()  # frees Faust's own record. Commits follow the ledger

    async def _gather(self, inbox: asyncio.Queue[Message]) -> None:
        while True:
            messages, waiting = [await inbox.get()], -1
            while waiting < inbox.qsize() < inbox.maxsize:
                waiting = inbox.qsize()
                await asyncio.sleep(LULL)
            messages += (inbox.get_nowait() for _ in range(min(inbox.qsize(), inbox.maxsize - 1)))
            self.last_batch = time.monotonic()
            await self._dispatch(await self.decoder.decode([m for m in messages if self.ledger.arrived(m)]))

    async def _dispatch(self, arrivals: list[Arrival]) -> None:
        quick: list[Arrival] = []
        characters = 0
        for arrival in arrivals:
            length = len(arrival.post.text) if arrival.post else 0
            slow = length > LONG_TEXT or self._latest.get(arrival.key, (None, False))[1]
            if characters > BATCH_CHARACTERS or (slow and any(arrival.key == other.key for other in quick)):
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
            await self._lanes[False].acquire()
        if not self.accepting:
            await asyncio.Future()
        keys = {arrival.key for arrival in batch} - {None}
        task = asyncio.create_task(
            self._answer(batch, {self._latest[k][0] for k in keys & self._latest.keys()}, slow)
        )
        self.tasks.add(task)
        self._latest |= dict.fromkeys(keys, (task, slow))

        def finished(_: object) -> None:
            self.tasks.discard(task)
            for key in keys:
                if key in self._latest and self._latest[key][0] is task:
                    del self._latest[key]
            if not slow:
                self._lanes[False].release()
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)

        task.add_done_callback(finished)

    async def _answer(self, batch: list[Arrival], earlier: set[asyncio.Task[None]], slow: bool) -> None:
        # 1. Judge the posts.
        async with self._lanes[True] if slow else nullcontext():
            batch = [arrival for arrival in batch if self.ledger.owes(arrival.message)]
            judged = iter(
                await self.judge([(arrival.post, arrival.source) for arrival in batch if arrival.post])
            )
        outcomes = [(arrival, next(judged) if arrival.post else arrival.fault) for arrival in batch]

        # 2. Let earlier records about the same posts go first.
        for task in earlier:
            await asyncio.shield(task)

        # 3. Publish, and wait for the broker. After a rebalance, a record belongs to whoever fetches it next.
        records = [record for outcome in outcomes for record in self._outputs(*outcome)]
        await self.publisher.publish(records, self.ledger.owes)
        for arrival, cause in outcomes:
            if isinstance(cause, str):
                await self._bury(arrival, cause)

        # 4. Only now may the offsets be committed.
        outcomes = [outcome for outcome in outcomes if self.ledger.owes(outcome[0].message)]
        now = time.time()
        for arrival, _ in outcomes:
            self.ledger.settle(arrival.message)
            metrics.LATENCY.observe(max(0, now - (arrival.message.timestamp or now)))
        for source, count in Counter(arrival.source for arrival, _ in outcomes).items():
            metrics.RECORDS.labels(source).inc(count)
        metrics.count_verdicts([verdict for _, verdict in outcomes if isinstance(verdict, Verdict)])
        log.debug("answered a batch", extra=fields(records=len(outcomes)))

    def _outputs(self, arrival: Arrival, outcome: Verdict | str | None) -> list[Record]:
        if isinstance(outcome, str) or arrival.id is None:
            return []
        labels, distributions, _ = self.settings.output_topics
        values: dict[str, bytes | None] = {labels: None, distributions: None}
        if outcome:
            values = {labels: outcome.label_json().encode()}
            if outcome.distribution:
                values[distributions] = outcome.distribution.model_dump_json().encode()
        return [
            Record(topic, str(arrival.key).encode(), value, arrival.message, arrival.headers)
            for topic, value in values.items()
        ]

    async def _bury(self, arrival: Arrival, cause: str) -> None:
        """Publish a dead letter, with less and less of the record until its topic takes it."""
        message, topic, room = arrival.message, self.settings.dead_letters_topic, LARGEST_VALUE
        place = message.topic, message.partition, message.offset
        while True:
            if not self.ledger.owes(message):
                return
            letter = dead_letter(cause, place, message.key, message.value, room)
            key = ":".join(map(str, place)).encode()
            record = Record(topic, key, letter.model_dump_json().encode(), message, arrival.headers)
            if not (refused := await self.publisher.attempt([record])):
                break
            if room and refused[0].code() in (
                KafkaError.MSG_SIZE_TOO_LARGE,
                KafkaError.RECORD_LIST_TOO_LARGE,
            ):
                room = min(room, len(record.value or b"")) // 4
            else:
                await self.publisher.back_off(topic, refused[0])
        metrics.DEAD_LETTERS.labels(arrival.source).inc()
        log.warning(
            "dead letter", extra=fields(cause=cause, topic=place[0], partition=place[1], offset=place[2])
        )
