"""From posts to the deciding half of their verdicts: have the bundle read them, and the policy decide."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jurystream.messages import ACTIONS, Action, Evidence, Post
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM
from jurystream.model.text import Passage, Prepared, model_input
from jurystream.model.text.quotes import quoted_flags
from jurystream.moderation.policy import DECIMALS, Decisions
from jurystream.moderation.reading import KIND_HEADS, attributes_of
from jurystream.pictures.finding import Reference
from jurystream.pictures.shown import Shown
from jurystream.schemes.scheme import VOTES
from jurystream.systems.stages import Case, Stages


class ReadPost(NamedTuple):
    """A post that has something to read, in a language that is served."""

    post: Post
    prepared: Prepared
    lang: str
    shown: Shown = Shown()
    references: Sequence[Reference] = ()  # to its pictures
    quotes: Sequence[bool] = ()  # for each passage of its text, if they have been looked up

    @property
    def passages(self) -> list[Passage]:
        """Those of its text, and then those of its pictures."""
        return [*self.prepared.passages, *self.shown.passages]

    @property
    def words(self) -> str:
        """Its text and the words in its pictures, unprepared."""
        return "\n\n".join(filter(None, [self.post.text, *self.shown.texts]))

    def case(self, bundle: Bundle) -> Case:
        emoji_language = bundle.manifest.emoji_language or self.lang
        return Case(self.post, model_input(self.passages, emoji_language))

    def quoted(self) -> list[bool]:
        """For each passage."""
        return [*(self.quotes or quoted_flags(self.post.text, self.prepared)), *self.shown.quoted]

    def evidence(self, passage: int) -> Evidence:
        if passage >= len(own := self.prepared.passages):
            return self.shown.evidence[passage - len(own)]
        start, end = self.prepared.span(own[passage])
        return Evidence(start=start, end=end)

    def at_least(self, action: Action) -> Action:
        """A picture that was not read may hold anything."""
        return max(action, self.shown.least, key=ACTIONS.index)


class Decision(NamedTuple):
    """Each field is a label's."""

    score: float
    action: Action
    reasons: list[str]
    kinds: dict[str, float] | None
    attributes: dict[str, float] | None
    evidence: Evidence | None
    action_stages: list[str]


def by_post(posts: Sequence[ReadPost], found: Decisions, stages: Stages) -> Iterator[Decision]:
    def rows(columns: dict[str, np.ndarray]) -> list[dict[str, float]]:
        table = np.array(list(columns.values())).T.tolist() if columns else [[]] * len(posts)
        return [dict(zip(columns, row, strict=True)) for row in table]

    votes, scores = stages.scheme.own_name(VOTES, stages.source), found.scores[SEXISM]
    for post, score, action, reasons, kinds, attributes, at, asked in zip(
        posts,
        scores.tolist(),
        found.actions.tolist(),
        rows(found.reasons),
        rows(_kinds(found)),
        rows({name: found.scores[name] for name in attributes_of(stages.bundle)}),
        found.evidence.tolist(),
        rows(found.asked),
        strict=True,
    ):
        yield Decision(
            score,
            post.at_least(ACTIONS[action]),
            [question for question, flagged in reasons.items() if flagged],
            kinds or None,
            attributes or None,
            post.evidence(at) if action else None,
            [votes, *(name for name, heard in asked.items() if heard)],
        )


def _kinds(found: Decisions) -> dict[str, np.ndarray]:
    """Each is a kind of sexism, so none is likelier than that. Scaling keeps their order."""
    if not (kinds := {kind: found.scores[head] for kind, head in KIND_HEADS.items() if head in found.scores}):
        return {}
    scale = np.minimum(1, found.scores[SEXISM] / np.max(list(kinds.values()), 0).clip(1e-9))
    return {kind: (chances * scale).round(DECIMALS) for kind, chances in kinds.items()}
