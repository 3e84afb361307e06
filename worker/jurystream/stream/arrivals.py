"""What a record on an input topic asks for."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar, cast

from jurystream.events.event import SKIP, Event, Headers, Record, RegistryAwayError
from jurystream.events.keying import Keying
from jurystream.events.reader import EventReader
from jurystream.events.tracing import trace_headers
from jurystream.logs import fields
from jurystream.messages import Post, Source
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.batches import Fetched
from jurystream.stream.clients import BrokerAwayError
from jurystream.stream.last_word import Origin
from jurystream.stream.sample import Sample

ENOUGH_POSTS = 10  # to tell what a topic's keys are
SAMPLE_HOLDS = 10  # seconds, if it had no post. A flood of deletions must be no flood of requests

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    """A post; a fault, for a dead letter; an id alone, for a deletion; or nothing, for a record to skip."""

    message: Fetched
    source: Source
    id: str | None = None  # a fault has it too, if it can be told
    post: Post | None = None
    fault: str | None = None
    revision: int = 0  # of a fault
    headers: Headers = ()  # for every output

    @property
    def key(self) -> str | None:
        return None if self.id is None else f"{self.source}:{self.id}"

    @property
    def origin(self) -> Origin:
        record, exact = self.message, bool(self.post or (self.fault and self.revision))
        return Origin(self.revision, exact, record.milliseconds, record.partition, record.offset)


class Decoder:
    """Topics may be decoded side by side, but each one batch at a time."""

    def __init__(self, settings: Settings, keyings: Mapping[str, Keying], sample: Sample) -> None:
        self.sources, self.keyings, self.sample = settings.input_topics, keyings, sample
        self._readers = {topic: EventReader(settings) for topic in self.sources}
        self._may_block = bool(settings.schema_registry)
        self._outages: dict[str, str] = {}  # by topic
        self._sampled: dict[str, float] = {}  # when, by topic

    @property
    def outage(self) -> str | None:
        """Why decoding has to wait, while it does."""
        return next(iter(self._outages.values()), None)

    async def decode(self, messages: Sequence[Fetched]) -> list[Arrival]:
        """An arrival for each of one topic's records, in order. It waits while a server is away."""
        topic = messages[0].topic
        source, keying = self.sources[topic], self.keyings[topic]
        events = await self._events(topic, messages)
        for event in events:
            keying.learn(event)
        if keying.seen < ENOUGH_POSTS and any(event.rests_on_its_key for event in events):
            await self._look_at(topic)
        if skipped := sum(event is SKIP for event in events):
            metrics.SKIPPED.labels(source).inc(skipped)
        return [
            Arrival(message, source, *keying.named(event)[:4], trace_headers(cast(Headers, message.headers)))
            for message, event in zip(messages, events, strict=True)
        ]

    async def _look_at(self, topic: str) -> None:
        """Learn from the posts that were answered before this worker started, or by another."""
        keying = self.keyings[topic]
        if topic in self._sampled and (keying.seen or time.monotonic() - self._sampled[topic] < SAMPLE_HOLDS):
            return
        for place in await self._patiently(topic, "Kafka", partial(self.sample.places, topic)):
            if keying.seen < ENOUGH_POSTS:
                records = await self._patiently(topic, "Kafka", partial(self.sample.records, *place))
                for event in await self._events(topic, records):
                    keying.learn(event)
        self._sampled[topic] = time.monotonic()

    async def _events(self, topic: str, messages: Sequence[Fetched]) -> list[Event]:
        if not self._may_block:
            return [self._event(message) for message in messages]
        events: list[Event] = []

        def go_on() -> list[Event]:
            for message in messages[len(events) :]:
                events.append(self._event(message))
            return events

        return await self._patiently(topic, "the schema registry", lambda: asyncio.to_thread(go_on))

    async def _patiently(self, topic: str, server: str, ask: Callable[[], Awaitable[Result]]) -> Result:
        while True:
            try:
                result = await ask()
            except (RegistryAwayError, BrokerAwayError) as error:
                if self._outages.get(topic) != str(error):
                    log.warning(f"waiting for {server}", extra=fields(cause=str(error)))
                self._outages[topic] = str(error)
                await asyncio.sleep(1)
            else:
                if self._outages.pop(topic, None):
                    log.info(f"{server} is back")
                return result

    def _event(self, message: Fetched) -> Event:
        record = Record(message.key, message.value, cast(Headers, message.headers), message.milliseconds)
        event = self._readers[message.topic].read(record, self.sources[message.topic])
        return event._replace(post=None, fault=message.fault) if message.fault else event
