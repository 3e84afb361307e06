"""What a record on an input topic asks for."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from faust.types import Message

from jurystream.messages import MAX_RECORD_BYTES, MalformedPostError, Post, Source
from jurystream.settings import Settings

Headers = Sequence[tuple[str, bytes | None]]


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
        self.outage: str | None = None  # why decoding has to wait, while it does

    async def decode(self, messages: Sequence[Message]) -> list[Arrival]:
        """An arrival for each record, in order."""
        return [_decode(message, self.sources[message.topic]) for message in messages]


def _decode(message: Message, source: Source) -> Arrival:
    try:
        if message.value is not None:
            post = Post.decode(message.value)
            return Arrival(message, source, post.id, post)
        if not message.key or len(message.key) > 1024:
            raise MalformedPostError("a tombstone needs the post's id as its key")
        return Arrival(message, source, message.key.decode())
    except MalformedPostError as error:
        name, revision = _identity(message)
        return Arrival(message, source, name, fault=str(error), revision=revision)
    except UnicodeDecodeError:
        return Arrival(message, source, fault="the tombstone's key is not UTF-8")


def _identity(message: Message) -> tuple[str | None, int]:
    """The id and revision of a record that is no valid post: its own if it has them, or else its key."""
    fields, name, revision = {}, None, 0
    with suppress(ValueError, RecursionError, TypeError):
        fields = {**json.loads((message.value or b"")[:MAX_RECORD_BYTES].decode("utf-8-sig", "replace"))}
    with suppress(MalformedPostError, UnicodeDecodeError):
        name = Post.of({"id": (message.key or b"").decode(), "text": ""}).id
    with suppress(MalformedPostError):
        name = Post.of({"id": fields.get("id"), "text": ""}).id
    with suppress(MalformedPostError):
        revision = Post.of({"id": name, "text": "", "revision": fields.get("revision")}).revision
    return name, revision
