"""The note beside a committed offset: what a partition's owner tells the next one."""

import json
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

LONGEST = 3500  # characters of spans. By default a broker takes 4,096 in all

Span = tuple[int, int]  # a first offset, and the one after the last


class Note(NamedTuple):
    offset: int
    writer: str = ""  # the producer to fence
    topic_id: str | None = None  # a topic that is deleted and made again gets another
    keyed_by_id: bool | None = None  # what the topic's posts showed, for when they have expired
    answered: Sequence[Span] = ()  # the records that have passed the one at `offset`

    def encode(self) -> str:
        """Spans that don't fit are left out from the end, so their records are answered again in order."""
        steps = [after - before for before, after in pairwise([self.offset, *chain(*self.answered)])]
        sizes = accumulate(len(str(step)) + 1 for step in steps)
        fitting = sum(size <= LONGEST for size in sizes) // 2 * 2
        facts = [self.offset, self.topic_id, self.keyed_by_id, steps[:fitting]]
        return f"{self.writer} {json.dumps(facts, separators=(',', ':'))}"

    @classmethod
    def decode(cls, offset: int, text: str | None) -> Self:
        """Only the writer counts if the note is an earlier release's, or somebody has moved the offset."""
        writer, _, rest = (text or "").partition(" ")
        try:
            noted, topic_id, keyed_by_id, steps, *_ = json.loads(rest)
            edges = list(accumulate(steps, initial=offset))[1:]
            answered = list(zip(edges[::2], edges[1::2], strict=True))
        except (ValueError, TypeError):
            return cls(offset, writer)
        return (
            cls(offset, writer, topic_id, keyed_by_id, answered) if noted == offset else cls(offset, writer)
        )
