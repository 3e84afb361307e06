"""Where a record names its schema: in a prefix, or in a header."""

import uuid
from typing import Literal, NamedTuple

from jurystream.events.event import Headers
from jurystream.messages import MalformedPostError

Part = Literal["key", "value"]
PREFIX_LENGTHS = {b"\0": 5, b"\1": 17}  # by the first byte: a number follows, or a GUID


class Frame(NamedTuple):
    prefix: bytes
    payload: bytes
    in_header: bool

    @property
    def schema(self) -> int | str:
        name = self.prefix[1:]
        return int.from_bytes(name) if len(name) == 4 else str(uuid.UUID(bytes=name))


def frame_of(data: bytes, headers: Headers, part: Part) -> Frame | None:
    for name, value in headers:
        if name == f"__{part}_schema_id" and value:
            if len(value) < (length := PREFIX_LENGTHS.get(value[:1], len(value) + 1)):
                raise MalformedPostError(f"the header {name} names no schema")
            return Frame(value[:length], data, in_header=True)
    if part == "key" and data.startswith(bytes(5)):  # a binary integer, since no schema has the number 0
        return None
    if 0 < (length := PREFIX_LENGTHS.get(data[:1], 0)) <= len(data):
        return Frame(data[:length], data[length:], in_header=False)
    return None
