"""A post's records may be judged in any order. They are answered in theirs, and the stale ones not at all."""

from collections import deque
from dataclasses import dataclass

from jurystream.stream.arrivals import Arrival
from jurystream.stream.lanes import Outcome
from jurystream.stream.last_word import LastWords
from jurystream.stream.outputs import Answer, answer

REMEMBERED_POSTS = 100_000


@dataclass(slots=True)
class Turn:
    arrival: Arrival
    answer: Answer | None = None


class Order:
    """It lasts until the next rebalance, after which another worker may know better."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[Turn]] = {}  # by post
        self._last_words = LastWords(REMEMBERED_POSTS)

    def enter(self, arrival: Arrival) -> Turn:
        turn = Turn(arrival)
        if key := arrival.key:
            self._queues.setdefault(key, deque()).append(turn)
        return turn

    def finish(self, turn: Turn, outcome: Outcome | None) -> list[Answer]:
        """The answers that may now go out: none while an earlier record about the post is being judged."""
        turn.answer = answer(turn.arrival, outcome)
        if not (key := turn.arrival.key):
            return [turn.answer]
        queue, ready = self._queues[key], []
        while queue and (first := queue[0].answer):
            queue.popleft()
            ready.append(self._placed(key, first))
        if not queue:
            del self._queues[key]
        return ready

    def _placed(self, key: str, answer: Answer) -> Answer:
        origin = answer.arrival.origin
        if not origin.exact and (held := self._last_words.origins.get(key)):
            origin = origin._replace(revision=max(origin.revision, held.revision))
        if self._last_words.accept(key, origin):
            return answer._replace(origin=origin)
        return answer._replace(verdict=None)
