"""What a label scheme provides. Only the abstract methods are needed; the rest have plain defaults."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jurystream.errors import FileError
from jurystream.messages import Labels, Source, Spread
from jurystream.model.manifest import Strict
from jurystream.schemes.item import Item, Task

VOTES = "votes"  # every scheme's first stage. Its first label is the harmless one
UNSETTLED = "_unsettled"  # a stage with this ending is fitted on contested rows alone, and stored without it
NO, YES = "NO", "YES"
Details = Mapping[str, np.ndarray]  # by further stage: post × label


class Answer(NamedTuple):
    """What a system says of a post."""

    labels: Labels
    likely: Spread


class Head(NamedTuple):
    stage: str
    label: int


@dataclass(frozen=True)
class Dial:
    """Marks a parameter as one that training tunes, and gives the values to try."""

    steps: Sequence[float]

    @classmethod
    def between(cls, low: float, high: float) -> "Dial":
        return cls(tuple(np.linspace(low, high, 13).round(3).tolist()))


class Parameters(Strict):
    """The base of a system's section in a manifest."""


class Scheme(ABC):
    name: str
    tasks: Mapping[str, Task]  # every stage that a bundle may have
    details: Sequence[str] = ()  # the stages beside `votes` that every bundle has
    decides = False  # whether its bundles answer the moderator's question, and not a research panel's
    parameters: type[Parameters] = Parameters  # those of `decode`
    own_words: Head | None = None  # the chance that abuse is the author's own, and not what a post reports

    def task_of(self, stage: str) -> Task | None:
        return self.tasks.get(stage)

    def own_name(self, name: str, source: Source) -> str:
        """What a stage, or a system's parameters, are called for posts from this source."""
        return name

    @abstractmethod
    def expected(self, source: Source, shares: np.ndarray, details: Details) -> list[Spread]:
        """Each post's expected vote shares, from the `votes` stage's post × label."""

    @abstractmethod
    def decode(
        self, source: Source, panels: Sequence[np.ndarray], details: Details, parameters: Any
    ) -> list[Answer]:
        """jury's answers, from each post's seat × label."""

    def fit_parameters(self, items: Sequence[Item], panels: Sequence[np.ndarray]) -> dict[str, float]:
        """Those of `parameters` that are estimated from held-out votes, and have no dial."""
        return {}

    # A shared task's files and metrics.

    def read_row(self, row: dict[str, Any]) -> Item | None:
        """None unless the row is in this scheme's own format."""
        return None

    def is_target(self, row: dict[str, Any]) -> bool:
        """Whether the row is from this scheme's file of gold labels."""
        return False

    def add_targets(self, items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
        """Give the items, by id, their gold labels. Returns how many got one."""
        raise FileError(f"{self.name} has no files of targets")

    def unscored(self, item: Item) -> Answer:
        """What a post with nothing to read counts as: every annotator says no."""
        return Answer({}, {})

    def scores(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, float]:
        """One number for each of the shared task's parts. Tuning calls this many times."""
        return {}

    def merit(self, scores: Mapping[str, float]) -> dict[str, float]:
        """The scores, each turned so that higher is better."""
        return dict(scores)

    def report(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, Any]:
        """All of the shared task's measures, for scores.json."""
        return {}

    def headline(self, report: Mapping[str, Any], lang: str = "all") -> dict[str, tuple[float, float]]:
        """A report's main scores, each with its baseline."""
        return {}

    def write_submission(self, items: Sequence[Item], answers: Sequence[Answer], folder: Path) -> None:
        """Write the answers as the shared task's scorer takes them."""
        return None
