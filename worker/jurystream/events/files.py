"""A file of events, read as a worker would read the same records from its topic."""

import gzip
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, cast

from jurystream.errors import JurystreamError
from jurystream.events.event import Event
from jurystream.events.shape import Shape
from jurystream.messages import MAX_RECORD_BYTES, MalformedPostError, Post, Source, parse_record
from jurystream.settings.events import EventSettings

MAX_DOCUMENT = 64_000_000  # bytes of a file that is not JSON Lines, and so is parsed whole
SPACE = re.compile(r"\s*")


class EventFileError(JurystreamError):
    pass


class EventFile:
    """JSON Lines, a JSON list, or indented events one after another. `-` is stdin."""

    def __init__(self, path: Path, settings: EventSettings, source: Source) -> None:
        self.path, self.shape = path, Shape(settings, source)
        self.name = "stdin" if str(path) == "-" else str(path)
        self.counts: Counter[str] = Counter(posts=0, deletions=0, skipped=0, faults=0)

    def posts(self, report: Callable[[str], None]) -> Iterator[Post]:
        """`report` gets the place and cause of each record that would be a dead letter."""
        for where, record in self._records():
            try:
                document = parse_record(record)
                event = None if document is None else self.shape.event(document)  # null is a tombstone
            except MalformedPostError as error:
                event = Event(fault=str(error))
            if not isinstance(event, Event):
                self.counts["deletions"] += 1
            elif event.post:
                self.counts["posts"] += 1
                yield event.post
            elif event.fault:
                self.counts["faults"] += 1
                report(f"{self.name}, {where}: {event.fault}")
            else:
                self.counts["deletions" if event.id else "skipped"] += 1

    def _records(self) -> Iterator[tuple[str, bytes]]:
        try:
            with self._open() as file:
                lines = ((number, line) for number, line in enumerate(_lines(file), 1) if line.strip())
                if not (first := next(lines, None)):
                    return
                start = first[1].removeprefix(b"\xef\xbb\xbf").strip()
                if start == b"{" or start.startswith(b"["):
                    yield from _entries(first[1] + file.read(MAX_DOCUMENT))
                else:
                    yield from ((f"line {number}", line) for number, line in chain([first], lines))
        except (OSError, EOFError, zlib.error) as error:
            raise EventFileError(
                f"cannot read {self.name}: {getattr(error, 'strerror', 0) or error}"
            ) from None
        except MalformedPostError as error:
            raise EventFileError(f"{self.name}: {error}") from None

    def _open(self) -> IO[bytes]:
        if str(self.path) == "-":
            return sys.stdin.buffer
        return cast(IO[bytes], (gzip.open if self.path.suffix.lower() == ".gz" else open)(self.path, "rb"))


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    while line := file.readline(MAX_DOCUMENT):
        if len(line) == MAX_DOCUMENT:
            raise MalformedPostError(
                f"a line has over {MAX_DOCUMENT} bytes; a record may have {MAX_RECORD_BYTES}"
            )
        if line.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise MalformedPostError("it is UTF-16: save it as UTF-8")
        yield line


def _entries(data: bytes) -> Iterator[tuple[str, bytes]]:
    if len(data) > MAX_DOCUMENT:
        raise MalformedPostError(f"past {MAX_DOCUMENT} bytes, a file must be JSON Lines")
    decoder, at, count = json.JSONDecoder(), 0, 0
    try:
        text = data.decode("utf-8-sig")
        while (at := cast(re.Match[str], SPACE.match(text, at)).end()) < len(text):
            value, at = decoder.raw_decode(text, at)
            for entry in value if isinstance(value, list) else [value]:
                count += 1
                yield f"entry {count}", json.dumps(entry).encode()
    except json.JSONDecodeError as error:
        raise MalformedPostError(f"not JSON in line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise MalformedPostError("not UTF-8, or JSON that is nested too deeply") from None
