"""JSON of any size, a value at a time.

Python's own decoder reads each value. The streaming libraries refuse the NaN that Python's tools write,
and garble the text around half an emoji.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from jurystream.datasets.layout import CHUNK, MAX_HELD
from jurystream.errors import FileError

TOO_LONG = object()
DECODER = json.JSONDecoder()
NOT_SPACE = re.compile(r"[^ \t\r\n]")
LONGEST_TOKEN = len(r"\ud83d\ude00")  # a fault this near the end of what was read may be a token cut short


class Cursor:
    def __init__(self, start: str, file: TextIO) -> None:
        self._text, self._at, self._file = start, 0, file
        self.line = 1
        self.passed = 0  # characters

    def fault(self, cause: str) -> FileError:
        return FileError(f"line {self.line}: {cause}")

    def peek(self) -> str:
        """The next sign, or nothing at the end. It reads one line at a time, since a pipe may be live."""
        while not (sign := NOT_SPACE.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._add(self._file.readline(CHUNK)):
                return ""
        self._move(sign.start())
        return sign[0]

    def value(self) -> Any:
        if (found := self.value_within(MAX_HELD)) is TOO_LONG:
            raise self.fault(f"an entry is longer than {MAX_HELD} characters: name its posts with --list")
        return found

    def value_within(self, limit: int) -> Any:
        """The next value. One that is TOO_LONG stays unread."""
        self.peek()
        ended = False
        while True:
            near_end = len(self._text) - LONGEST_TOKEN
            try:
                found, end = DECODER.raw_decode(self._text, self._at)
                if ended or end < near_end or not isinstance(found, int | float):
                    self._move(end)
                    return found
            except json.JSONDecodeError as error:
                if ended or (error.pos < near_end and not error.msg.startswith("Unterminated")):
                    below = self._text.count("\n", self._at, error.pos) if error.pos < len(self._text) else 0
                    place = f", further on in line {self.line + below}" if below else ""
                    raise self.fault(f"not JSON: {error.msg.removesuffix(' at')}{place}") from None
            except ValueError:
                raise self.fault("the JSON holds a number with too many digits") from None
            if (held := len(self._text) - self._at) > limit:
                return TOO_LONG
            ended = not self._add(self._file.read(max(CHUNK, min(held, limit - held))))

    def entries(self) -> Iterator[int]:
        """Stops before each entry of a list, for the caller to read it."""
        return self._between("[", "]")

    def keys(self) -> Iterator[str]:
        """Stops before each value of an object, for the caller to read it."""
        for _ in self._between("{", "}"):
            if not isinstance(key := self.value(), str):
                raise self.fault("not JSON: Expecting a name in double quotes")
            self._take(":")
            yield key

    def _between(self, opening: str, closing: str) -> Iterator[int]:
        self._take(opening)
        count = 0
        while self.peek() != closing:
            if count:
                self._take(",")
            yield (count := count + 1)
        self._take(closing)

    def _take(self, sign: str) -> None:
        if (found := self.peek()) != sign:
            raise self.fault(f"not JSON: Expecting {sign!r}" if found else "the JSON is cut short")
        self._move(self._at + 1)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self.passed += to - self._at
        self._at = to

    def _add(self, more: str) -> bool:
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
