"""What a deciding bundle's encoders say of a batch of posts. It holds no threshold and no decision."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM
from jurystream.model.readout import passages_in
from jurystream.schemes import SCHEMES
from jurystream.schemes.binary import KIND_LABELS, KINDS, STANCE, SUBJECT, THREAT, further_questions
from jurystream.schemes.scheme import VOTES
from jurystream.systems.stages import Case, Stages

IN_CONTEXT, ALONE = 0, 1  # the two views of a passage
OWN_WORDS = "own words"  # the chance that the author means it, and does not just report or condemn it
KIND_HEADS = {kind: f"kind {kind}" for kind in KIND_LABELS}


@dataclass(frozen=True, eq=False)
class Reading:
    """The passages of all the posts stand in one row. A chance is NaN where the encoder was not asked."""

    chances: dict[str, np.ndarray]  # by head: encoder × view × passage. The first encoder reads everything
    counts: np.ndarray  # each post's passages
    quoted: np.ndarray  # whether each passage is shown as a quotation
    parents: np.ndarray | float = 0.0  # for each post: the chance that its parent speaks of the `subject`
    referee: dict[str, np.ndarray] = field(default_factory=dict)  # by question: a chance for each post

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def most(self, values: np.ndarray) -> np.ndarray:
        """For each post, the highest of its passages' values."""
        return np.maximum.reduceat(values, self.starts, axis=-1)

    def each(self, values: np.ndarray | float) -> np.ndarray:
        """For each passage, its post's value."""
        return np.repeat(np.broadcast_to(values, self.counts.shape), self.counts)

    def of_post(self, at: int) -> Self:
        post, rows = slice(at, at + 1), slice(self.starts[at], self.starts[at] + self.counts[at])
        return replace(
            self,
            chances={head: each[..., rows].copy() for head, each in self.chances.items()},
            counts=self.counts[post],
            quoted=self.quoted[rows],
            parents=np.broadcast_to(self.parents, self.counts.shape)[post],
            referee={question: each[post] for question, each in self.referee.items()},
        )


def attributes_of(bundle: Bundle) -> list[str]:
    """The questions beside sexism that the bundle has a head for."""
    return further_questions(bundle.stages) if SCHEMES[bundle.manifest.scheme].decides else []


def questions_of(bundle: Bundle) -> list[str]:
    """What it can act on. With no head for threats in general, the sexist ones stand in for them."""
    return list(dict.fromkeys([SEXISM, *attributes_of(bundle), *[THREAT] * (KINDS in bundle.stages)]))


async def read(
    cases: Sequence[Case],
    quoted: Sequence[bool],
    stages: Stages,
    asks: Callable[[Reading, int], np.ndarray] | None = None,
    meanwhile: Callable[[Reading], None] | None = None,
) -> Reading:
    """`asks` gives view × passage: where a later encoder is wanted. Without it, each reads everything."""
    bundle, counts = stages.bundle, np.array([passages_in(case.text) for case in cases])
    steps = [None, *bundle.manifest.later_encoders]
    shape = len(steps), 2, counts.sum()
    reading = Reading(defaultdict(lambda: np.full(shape, np.nan)), counts, np.array(quoted, bool))
    post_of = reading.each(np.arange(len(cases)))
    passages = [case.text.split("\n") for case in cases]
    for step, later in enumerate(steps):
        wanted = asks(reading, step) if asks and step else np.ones(shape[1:], bool)
        views, rows = np.nonzero(wanted)
        if not len(rows):
            continue
        order = np.argsort(post_of[rows], kind="stable")
        views, rows = views[order], rows[order]
        posts, texts = post_of[rows].tolist(), defaultdict(list)
        for post, view, at in zip(
            posts, views.tolist(), (rows - reading.starts[posts]).tolist(), strict=True
        ):
            if view == ALONE or not at:
                texts[post].append(passages[post][at] if view == ALONE else cases[post].text)
        heads = await _heads(stages, later, list(texts.values()), [cases[post] for post in posts])
        for head, chances in heads.items():
            reading.chances[head][step, views, rows] = chances
        if meanwhile:
            meanwhile(reading)
    return Reading(dict(reading.chances), counts, reading.quoted)


async def _heads(
    stages: Stages, later: str | None, texts: Sequence[Sequence[str]], cases: Sequence[Case]
) -> dict[str, np.ndarray]:
    """One encoder's chances for each passage of the texts. `cases` has each passage's post."""
    scheme, attributes = stages.scheme, attributes_of(stages.bundle)
    found = await stages.passages([VOTES, *attributes, KINDS, STANCE, SUBJECT, *scheme.details], later, texts)
    heads = {name: found[name][:, 0, 1] for name in (*attributes, SUBJECT) if name in found}
    if VOTES in found:
        heads[SEXISM] = 1 - stages.for_panels(found[VOTES], cases)[:, 0]
    if KINDS in found:
        heads |= dict(zip(KIND_HEADS.values(), found[KINDS][:, 0].T, strict=True))
        if THREAT not in attributes:
            heads[THREAT] = np.minimum(heads[KIND_HEADS[THREAT]], heads.get(SEXISM, 1))
    if scheme.own_words and (stance := found.get(scheme.own_words.stage)) is not None:
        heads[OWN_WORDS] = stance[:, 0, scheme.own_words.label]
    return heads
