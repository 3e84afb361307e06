"""What a record on an input topic asks for."""

import asyncio
import logging
from collections.abc import Sequence
from typing import NamedTuple, cast

from jurystream.events.event import SKIP, Headers, Record, RegistryAwayError
from jurystream.events.reader import EventReader
from jurystream.events.tracing import trace_headers
from jurystream.logs import fields
from jurystream.messages import Post, Source
from jurystream.settings import Settings
from jurystream.stream import metrics
from jurystream.stream.batches import Fetched
from jurystream.stream.last_word import Origin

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

    def __init__(self, settings: Settings) -> None:
        self.sources = settings.input_topics
        self._readers = {topic: EventReader(settings) for topic in self.sources}
        self._may_block = bool(settings.schema_registry)
        self._outages: dict[str, str] = {}  # by topic

    @property
    def outage(self) -> str | None:
        """Why decoding has to wait, while it does."""
        return next(iter(self._outages.values()), None)

    async def decode(self, messages: Sequence[Fetched]) -> list[Arrival]:
        """An arrival for each record, in order. It waits for as long as a schema registry is away."""
        if not (self._may_block and messages):
            return [self._decode(message) for message in messages]
        arrivals: list[Arrival] = []

        def go_on() -> None:
            for message in messages[len(arrivals) :]:
                arrivals.append(self._decode(message))

        topic = messages[0].topic
        while True:
            try:
                await asyncio.to_thread(go_on)
            except RegistryAwayError as error:
                if self._outages.get(topic) != str(error):
                    log.warning("waiting for the schema registry", extra=fields(cause=str(error)))
                self._outages[topic] = str(error)
                await asyncio.sleep(1)
            else:
                if self._outages.pop(topic, None):
                    log.info("the schema registry is back")
                return arrivals

    def _decode(self, message: Fetched) -> Arrival:
        source, headers = self.sources[message.topic], cast(Headers, message.headers or ())
        record = Record(message.key, message.value, headers, message.milliseconds)
        event = self._readers[message.topic].read(record, source)
        if event is SKIP:
            metrics.SKIPPED.labels(source).inc()
        if message.fault:
            event = event._replace(post=None, fault=message.fault)
        return Arrival(message, source, *event, trace_headers(headers) if headers else ())
