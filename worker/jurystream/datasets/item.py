from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jurystream.messages import Post, Source, Spread
from jurystream.model.bundle import Scheme


class Vote(NamedTuple):
    label: str
    annotator: str | None = None
    cohort: str | None = None


@dataclass
class Item:
    """A post from a file, with whatever the file knows of its votes and gold labels."""

    post: Post
    source: Source
    scheme: Scheme
    votes: list[Vote] = field(default_factory=list)
    hard: dict[str, Any] = field(default_factory=dict)
    soft: Spread = field(default_factory=dict)

    @property
    def share(self) -> float | None:
        """The share of the panel that called the post sexist."""
        if "dist_bin" in self.soft:
            return self.soft["dist_bin"]["1"]
        return self.soft["sexist"]["YES"] if "sexist" in self.soft else None
