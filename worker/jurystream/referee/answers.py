"""What comes of asking the referee."""

from dataclasses import dataclass, field

from jurystream.errors import JurystreamError
from jurystream.messages import RefereeOutcome

PASSING = ("slow", "away", "rate_limited")  # faults that say nothing of the post


class NoAnswerError(JurystreamError):
    def __init__(self, outcome: RefereeOutcome, cause: str, rest: float = 0) -> None:
        super().__init__(cause)
        self.outcome, self.rest = outcome, rest  # seconds for which the server wants to be left alone


@dataclass
class Answer:
    outcome: RefereeOutcome = "answered"
    digits: dict[str, int] = field(default_factory=dict)  # by question. Empty unless it answered
    cause: str = ""
    calls: int = 0  # none if an equal request was asked before, or if this one was never sent
    tokens: int = 0
