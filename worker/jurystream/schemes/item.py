"""A post from a file, and what a stage can learn from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jurystream.messages import Post, Source, Spread


class Vote(NamedTuple):
    label: str
    annotator: str | None = None
    cohort: str | None = None


@dataclass
class Item:
    """A post, with whatever its file knows of its votes and gold labels."""

    post: Post
    source: Source
    scheme: str  # the name of the scheme that its labels belong to
    votes: list[Vote] = field(default_factory=list)
    hard: dict[str, Any] = field(default_factory=dict)
    soft: Spread = field(default_factory=dict)
    share: float | None = None  # of the panel that called the post sexist
    origin: str = ""  # its data set, where a recipe mixes several
    weight: float = 1.0  # the posts that it stands for: one over the chance that it was sampled
    flagged: bool | None = None  # when a moderator saw it, if its file says
    model_labels: dict[str, float] = field(default_factory=dict)  # by question. Only training reads them


class Target(NamedTuple):
    shares: list[float]
    weight: float = 1.0


@dataclass(frozen=True)
class Task:
    """What one stage learns, and from which rows."""

    labels: list[str]
    target: Callable[[Item], Target | None]  # None: the stage does not learn from this row
    multi_label: bool = False
    single_votes: bool = False  # learn from each annotator's vote, not from their shares
    own_heads: bool = True  # with that: a frequent annotator gets a head, so the bundle holds their name
    anywhere: bool = False  # it holds for a post if it holds for any of its passages

    def only(self, keep: Callable[[Item], bool]) -> "Task":
        return replace(self, target=lambda item: self.target(item) if keep(item) else None)


def shares_of(question: str, labels: list[str], multi_label: bool = False) -> Task:
    """The task of predicting the votes' shares on a question."""

    def target(item: Item) -> Target | None:
        soft = item.soft.get(question)
        return Target([soft[label] for label in labels]) if soft else None

    return Task(labels, target, multi_label)
