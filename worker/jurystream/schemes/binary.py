"""The moderator's question: sexist or not? Its bundles decide the action."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from jurystream.messages import Source, Spread
from jurystream.model.manifest import SEXISM, Share
from jurystream.model.readout import sigmoid
from jurystream.schemes.item import Item, Task, Vote, shares_of
from jurystream.schemes.scheme import NO, VOTES, YES, Answer, Details, Head, Parameters, Scheme

# Further stages that a bundle may have. Any other is a yes-or-no question, such as toxicity.
KINDS, THREAT, TOXICITY = "kinds", "threat", "toxicity"
KIND_LABELS = [THREAT, "insult", "prejudice"]
STANCE = "stance"  # whether the author means it, or reports or condemns it
STANCE_LABELS = ["REPORTED", "OWN"]
SUBJECT = "subject"  # whether it speaks of women or of violence, abusively or not


def further_questions(stages: Iterable[str]) -> list[str]:
    return [stage for stage in stages if stage not in (VOTES, KINDS, STANCE, SUBJECT)]


def share_for(item: Item, question: str) -> float | None:
    """The share of an item's votes on a question that say yes."""
    return item.share if question == SEXISM else item.soft.get(question, {}).get(YES)


def answering(question: str, item: Item) -> Item:
    """A file's votes are read as votes on sexism. This makes them votes on the question."""
    if question == SEXISM or item.share is None:
        return item
    return replace(item, votes=[], hard={}, share=None, soft={question: item.soft["sexist"]})


class YesOrNo(Parameters):
    sexist: Share = 0.5  # the share of yes votes from which the label is yes
    boldness: float = 1.0  # `likely` has the log odds times this,
    lean: float = 0.0  # plus this


def bold_votes(shares: np.ndarray, seats: np.ndarray, parameters: YesOrNo) -> np.ndarray:
    odds = np.log((shares + 1e-9) / (1 - shares + 1e-9))
    return np.round(sigmoid(parameters.boldness * odds + parameters.lean) * seats)


def yes_votes(shares: np.ndarray, seats: np.ndarray, parameters: YesOrNo) -> tuple[np.ndarray, np.ndarray]:
    """Whether each post is sexist, and the share of its panel that says so. The two always agree."""
    sexist, votes = shares >= parameters.sexist, bold_votes(shares, seats, parameters)
    return sexist, np.where(sexist, np.maximum(votes, -(-seats // 2)), np.minimum(votes, seats // 2)) / seats


def shares_and_seats(panels: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    seats = np.array([len(panel) for panel in panels])
    return np.add.reduceat(np.concatenate(panels)[:, 1], seats.cumsum() - seats) / seats, seats


def add_votes(item: Item, votes: list[Vote]) -> None:
    item.votes += votes
    if item.votes:
        item.share = sum(vote.label == YES for vote in item.votes) / len(item.votes)
        item.soft["sexist"] = {NO: 1 - item.share, YES: item.share}
        item.hard = {} if item.share == 0.5 else {"sexist": YES if item.share > 0.5 else NO}


class Binary(Scheme):
    name = "binary"
    decides = True
    parameters = YesOrNo
    own_words = Head(STANCE, STANCE_LABELS.index("OWN"))

    def __init__(self) -> None:
        self.tasks = {
            VOTES: replace(shares_of("sexist", [NO, YES]), single_votes=True, own_heads=False, anywhere=True),
            KINDS: replace(shares_of(KINDS, KIND_LABELS, multi_label=True), anywhere=True),
            STANCE: shares_of(STANCE, STANCE_LABELS),
        }

    def task_of(self, stage: str) -> Task | None:
        if stage in (SEXISM, "sexist"):
            return None
        return self.tasks.get(stage) or replace(shares_of(stage, [NO, YES]), anywhere=True)

    def expected(self, source: Source, shares: np.ndarray, details: Details) -> list[Spread]:
        return [{"sexist": {NO: no, YES: yes}} for no, yes in shares.tolist()]

    def decode(
        self, source: Source, panels: Sequence[np.ndarray], details: Details, parameters: YesOrNo
    ) -> list[Answer]:
        sexist, shares = yes_votes(*shares_and_seats(panels), parameters)
        return [
            Answer({"sexist": label}, {"sexist": {NO: 1 - yes, YES: yes}})
            for label, yes in zip(sexist.tolist(), shares.tolist(), strict=True)
        ]
