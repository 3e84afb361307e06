"""From a deciding bundle's stages to an action."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jurystream.messages import Action, Evidence, Post
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Actions
from jurystream.model.text import Passage, Prepared, model_input
from jurystream.model.text.quotes import own_passages
from jurystream.schemes.binary import KIND_LABELS, KINDS, STANCE, THREAT
from jurystream.schemes.scheme import VOTES
from jurystream.systems.stages import Case, Stages

DECIMALS = 6


class ReadPost(NamedTuple):
    """A post that has something to read, in a language that is served."""

    post: Post
    prepared: Prepared
    lang: str
    actions: Actions

    def case(self, bundle: Bundle, passages: Sequence[Passage] = ()) -> Case:
        emoji_language = bundle.manifest.emoji_language or self.lang
        return Case(self.post, model_input(passages or self.prepared.passages, emoji_language))


class Scores(NamedTuple):
    score: float
    kinds: dict[str, float] | None

    def threatens(self, actions: Actions) -> bool:
        return self.kinds is not None and self.kinds[THREAT] >= min(actions.likely_threat, actions.threat)

    def urgency(self, actions: Actions) -> float:
        """What the review threshold is held against: the score, or just enough for a possible threat."""
        possible = self.kinds is not None and self.kinds[THREAT] >= actions.possible_threat
        return max(self.score, actions.review * possible)

    def grave(self, actions: Actions) -> bool:
        return self.score >= actions.hold or (self.kinds is not None and self.kinds[THREAT] >= actions.threat)


class Decision(NamedTuple):
    score: float
    kinds: dict[str, float] | None
    action: Action
    evidence: Evidence | None


async def decide(posts: Sequence[ReadPost], cases: Sequence[Case], stages: Stages) -> list[Decision]:
    found = await _with_each_threat(cases, stages)
    grave = [row for row, post in enumerate(posts) if found[row].grave(post.actions)]
    held = await _for_own_words({row: (posts[row], cases[row]) for row in grave}, stages)
    decisions = []
    for row, (post, case, scores) in enumerate(zip(posts, cases, found, strict=True)):
        if scores.urgency(post.actions) < post.actions.review and not scores.threatens(post.actions):
            decisions.append(Decision(*scores, "allow", None))
            continue
        start, end = post.prepared.span(*(post.prepared.passages[at] for at in stages.evidence(case)))
        decisions.append(
            Decision(*scores, "hold" if row in held else "review", Evidence(start=start, end=end))
        )
    return decisions


async def ask_votes(cases: Sequence[Case], stages: Stages) -> None:
    """The way through a bundle that only decides, and so runs no system."""
    await stages.ask(VOTES, await stages.screen(cases))


async def scores_of(cases: Sequence[Case], stages: Stages) -> list[Scores]:
    scores = (1 - (await stages.panel_shares(cases))[:, :1]).round(DECIMALS)
    if not stages.has(KINDS):
        return [Scores(score, None) for [score] in scores.tolist()]
    kinds = np.minimum(await stages.shares(KINDS, cases), scores).round(DECIMALS)  # each is a kind of sexism
    return [
        Scores(score, dict(zip(KIND_LABELS, row, strict=True)))
        for [score], row in zip(scores.tolist(), kinds.tolist(), strict=True)
    ]


async def _with_each_threat(cases: Sequence[Case], stages: Stages) -> list[Scores]:
    """A post's kinds follow its strongest passage, so a slur could hide a threat: ask each passage alone."""
    found, usual = await scores_of(cases, stages), stages.bundle.manifest.actions
    alone = [
        (row, Case(case.post, passage))
        for row, (case, (score, kinds)) in enumerate(zip(cases, found, strict=True))
        if kinds and score >= usual.review and kinds[THREAT] < usual.threat and "\n" in case.text
        for passage in case.text.split("\n")
    ]
    if passages := [case for _, case in alone]:
        for (row, _), (_, own) in zip(alone, await scores_of(passages, stages), strict=True):
            score, kinds = found[row]
            assert kinds and own
            kinds[THREAT] = min(score, max(kinds[THREAT], own[THREAT]))
    return found


async def own_words(cases: Sequence[Case], stages: Stages) -> list[float]:
    """The chance that each author means it, and does not just report or condemn it."""
    if stages.has(STANCE):
        return (await stages.shares(STANCE, cases))[:, 1].tolist()
    scheme = stages.scheme
    details = {stage: await stages.shares(stage, cases) for stage in scheme.details}
    return list(
        map(scheme.own_words, scheme.expected(stages.source, await stages.panel_shares(cases), details))
    )


async def _for_own_words(grave: dict[int, tuple[ReadPost, Case]], stages: Stages) -> set[int]:
    """The rows whose posts are grave even without what they quote or report."""
    own: dict[int, Case] = {}
    for row, (post, case) in grave.items():
        passages = own_passages(post.post.text, post.prepared)
        if len(passages) == len(post.prepared.passages) and not case.cleared:
            own[row] = case
        elif passages:
            own[row] = post.case(stages.bundle, passages)
    if not (cases := list(own.values())):
        return set()
    found = zip(own, await _with_each_threat(cases, stages), await own_words(cases, stages), strict=True)
    return {
        row
        for row, scores, meant in found
        if scores.grave(actions := grave[row][0].actions) and meant > actions.own_words
    }
