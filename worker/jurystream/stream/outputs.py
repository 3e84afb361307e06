"""The records that answer an input record."""

from collections.abc import Mapping
from typing import NamedTuple

from jurystream.messages import DeadLetter, Verdict
from jurystream.settings import Settings
from jurystream.stream.arrivals import Arrival
from jurystream.stream.last_word import HEADER, Origin
from jurystream.stream.writer import Record


class Answer(NamedTuple):
    """A verdict, the cause for a dead letter, or both. A deletion and a skipped record have neither."""

    arrival: Arrival
    verdict: Verdict | None = None
    cause: str | None = None
    origin: Origin | None = None  # once it is known to be the last word on its post

    @property
    def stale(self) -> bool:
        return self.arrival.id is not None and self.origin is None


def answer(arrival: Arrival, outcome: Verdict | str | None) -> Answer:
    """A post that cannot be scored goes to review. Otherwise the verdict on its earlier text would stand."""
    if not isinstance(outcome, str):
        return Answer(arrival, outcome)
    if arrival.id is None:
        return Answer(arrival, None, outcome)
    post = arrival.post
    failed = Verdict(
        id=arrival.id,
        source=arrival.source,
        revision=post.revision if post else arrival.revision,
        lang=None,
        status="failed",
        score=None,
        action="review",
        labels=None,
        evidence=None,
        stages=[],
        model=None,
        meta=post.meta if post else {},
        distribution=None,
    )
    return Answer(arrival, failed, outcome)


class Outputs:
    def __init__(self, settings: Settings) -> None:
        self.labels, self.distributions, self.dead_letters = settings.output_topics

    def pack(self, answer: Answer, too_large: Mapping[str, int]) -> tuple[Answer, list[Record]]:
        """The answer as it goes out, and its records: each below its topic's size, if it can be made so."""
        arrival, verdict, cause, origin = answer
        key, records = (arrival.key or "").encode(), []
        headers = [*arrival.headers, (HEADER, origin and origin.encode())]
        if verdict:
            records.append(label := Record(self.labels, key, verdict.label_json().encode(), headers))
            if verdict.meta and label.size >= too_large.get(self.labels, label.size + 1):
                bare = verdict.model_copy(update={"meta": {}})
                cut = f"its label has {label.size} bytes, too many for its topic, and went without meta"
                return self.pack(Answer(arrival, bare, cause or cut, origin), too_large)
            # With no score it is a tombstone, or the distribution of an earlier text would stand.
            spread = verdict.distribution.model_dump_json().encode() if verdict.distribution else None
            records.append(Record(self.distributions, key, spread, headers))
        elif origin:
            records += (Record(topic, key, None, headers) for topic in (self.labels, self.distributions))
        if cause is not None:
            records.append(self._dead_letter(arrival, cause))
        return answer, records

    def _dead_letter(self, arrival: Arrival, cause: str) -> Record:
        """Only its place: a copy of the record would hold unmapped fields, and outlive a deletion."""
        topic, partition, offset = arrival.message.topic, arrival.message.partition, arrival.message.offset
        letter = DeadLetter(cause=cause, topic=topic, partition=partition, offset=offset, id=arrival.id)
        key = f"{topic}:{partition}:{offset}".encode()
        return Record(self.dead_letters, key, letter.model_dump_json().encode(), arrival.headers)
