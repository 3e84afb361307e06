"""The moderator's question: sexist or not? Its bundles decide the action."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jurystream.messages import Source, Spread
from jurystream.model.manifest import SCREEN, Share
from jurystream.model.readout import sigmoid
from jurystream.schemes.item import Item, Vote, shares_of
from jurystream.schemes.scheme import NO, VOTES, YES, Answer, Details, Parameters, Scheme

# Two further stages that a bundle may have.
KINDS, THREAT = "kinds", "threat"
KIND_LABELS = [THREAT, "insult", "prejudice"]
STANCE = "stance"  # whether the author means it, or reports or condemns it
STANCE_LABELS = ["REPORTED", "OWN"]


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

    def __init__(self) -> None:
        sexist, kinds = shares_of("sexist", [NO, YES]), shares_of(KINDS, KIND_LABELS, multi_label=True)
        self.tasks = {
            VOTES: replace(sexist, single_votes=True),
            KINDS: kinds,
            STANCE: shares_of(STANCE, STANCE_LABELS),
            SCREEN: sexist,
            f"{SCREEN}_{KINDS}": kinds,
        }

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
