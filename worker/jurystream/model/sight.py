"""What the recogniser saw in a picture, and the limits within which it looks."""

import json
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

MODEL = "pictures"  # its name on Triton
MAX_BYTES = 5_000_000
MAX_PIXELS = 25_000_000
MAX_FRAMES = 500
MAX_ANIMATED_PIXELS = 250_000_000  # of all frames together
MAX_LINES = 500

SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG\r\n\x1a\n|GIF8[79]a|RIFF....WEBP", re.DOTALL)

Box = tuple[int, int, int, int]  # left, top, right, bottom
Fault = Literal["broken", "too_large", "not_fetched", "not_read"]


class Place(NamedTuple):
    """Where a line stands in the recognised text, and in the picture."""

    start: int
    end: int
    frame: int
    box: Box


class Sight(NamedTuple):
    """With a fault, the text is what could be read all the same."""

    text: str = ""  # a block of writing on each line, in reading order
    places: Sequence[Place] = ()
    width: int | None = None
    height: int | None = None
    fault: Fault | None = None
    cause: str | None = None

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        text, places, *rest = json.loads(data)
        return cls(text, [Place(start, end, frame, tuple(box)) for start, end, frame, box in places], *rest)


class UnreadError(Exception):
    """It ends in a verdict's `pictures`, and so holds nothing of the post."""

    def __init__(self, fault: Fault, cause: str) -> None:
        super().__init__(cause)
        self.sight = Sight(fault=fault, cause=cause)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise UnreadError("too_large", f"it has more than {MAX_BYTES} bytes")
