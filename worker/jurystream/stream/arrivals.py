"""What a record on an input topic asks for."""

import asyncio
import logging
from collections.abc import Sequence
from typing import NamedTuple, cast

from faust.types import Message

from jurystream.events.event import SKIP, Headers, Record, RegistryAwayError
from jurystream.events.reader import EventReader
from jurystream.events.tracing import trace_headers
from jurystream.logs import fields
from jurystream.messages import Post, Source
from jurystream.settings import Settings
from jurystream.stream import metrics

log = logging.getLogger(__name__)


class Arrival(NamedTuple):
    """A post; a fault, for a dead letter; an id alone, for a deletion; or nothing, for a record to skip."""

    message: Message
    source: Source
    id: str | None = None  # a fault has it too, if it can be told
    post: Post | None = None
    fault: str | None = None
    revision: int = 0  # of a fault
    headers: Headers = ()  # for every output

    @property
    def key(self) -> str | None:
        return None if self.id is None else f"{self.source}:{self.id}"


class Decoder:
    def __init__(self, settings: Settings) -> None:
        self.sources = settings.input_topics
        self.reader = EventReader(settings)
        self.outage: str | None = None  # why decoding has to wait, while it does

    async def decode(self, messages: Sequence[Message]) -> list[Arrival]:
        """An arrival for each record, in order. It waits for as long as a schema registry is away."""
        if not self.reader.registry:
            return [self._decode(message) for message in messages]
        arrivals: list[Arrival] = []

        def go_on() -> None:
            for message in messages[len(arrivals) :]:
                arrivals.append(self._decode(message))

        while True:
            try:
                await asyncio.to_thread(go_on)  # fetching a schema blocks
            except RegistryAwayError as error:
                if self.outage != str(error):
                    log.warning("waiting for the schema registry", extra=fields(cause=str(error)))
                self.outage = str(error)
                await asyncio.sleep(1)
            else:
                if self.outage:
                    log.info("the schema registry is back")
                self.outage = None
                return arrivals

    def _decode(self, message: Message) -> Arrival:
        source, headers = self.sources[message.topic], cast(Headers, message.headers or ())
        record = Record(message.key, message.value, headers, int((message.timestamp or 0) * 1000))
        event = self.reader.read(record, source)
        if event is SKIP:
            metrics.SKIPPED.labels(source).inc()
        return Arrival(message, source, *event, trace_headers(headers) if headers else ())
