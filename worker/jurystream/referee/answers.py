"""What comes of asking the referee."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from jurystream.errors import JurystreamError
from jurystream.messages import RefereeOutcome

PASSING = ("slow", "away", "rate_limited")  # faults that say nothing of the post
TOLERATED = 0.01  # of the posts that were passed on: so many such faults hardly move a figure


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


def shortfall(outcomes: Mapping[str, int]) -> str | None:
    """Why a run with these counts does not show what the referee does."""
    asked = sum(outcomes.values()) - outcomes.get("too_long", 0)
    if asked and not outcomes.get("answered"):
        return f"the referee answered for none of {asked} posts"
    if (failed := sum(outcomes.get(outcome, 0) for outcome in PASSING)) > TOLERATED * asked:
        return f"the referee was slow, away or over its rate limit for {failed} of {asked} posts"
    return None
