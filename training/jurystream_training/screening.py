"""The screen: a cheap model that learns from the full one, and the gate below which it answers alone."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SCREEN, Manifest
from jurystream.moderation.actions import scores_of
from jurystream.schemes.binary import KINDS
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES
from jurystream.systems import DEFAULT
from jurystream.systems.stages import Case, Stages
from jurystream_training.examples import encoder_text
from jurystream_training.fitting import BLOCK
from jurystream_training.held_out import Fitted, HeldOut, but

COST = 0.003  # on a shared task's score
NEAR = 0.85  # of the review threshold. Posts that are nearly flagged count too, since flagged ones are few


def model_labelled(items: Sequence[Item], teacher: Bundle) -> Iterator[tuple[Item, int]]:
    """Posts with the full model's shares in the place of a panel's, and each one's strongest passage."""

    async def label(block: Sequence[Item]) -> list[tuple[Item, int]]:
        stages = Stages(teacher, block[0].source, Fitted(teacher).infer)
        cases = [Case(item.post, encoder_text(item, teacher.manifest.emoji_language)) for item in block]
        details = {stage: await stages.shares(stage, cases) for stage in stages.scheme.details}
        spreads = stages.scheme.expected(stages.source, await stages.panel_shares(cases), details)
        found = zip(block, cases, spreads, await scores_of(cases, stages), strict=True)
        return [
            (replace(item, soft=soft | {KINDS: kinds or {}}, share=score, votes=[]), stages.evidence(case)[0])
            for item, case, soft, (score, kinds) in found
        ]

    for start in range(0, len(items), BLOCK):
        yield from asyncio.run(label(items[start : start + BLOCK]))


def fit_gate(voted: HeldOut, ordinary: HeldOut | None, manifest: Manifest, keeps: float) -> float:
    """The highest score below which the screen may answer for the full model. 0: never."""
    review = manifest.actions.review
    limit = review * NEAR
    posts = list(filter(None, (voted, ordinary)))
    full, screen = (
        np.concatenate([held.scores(manifest, stage) for held in posts]) for stage in (VOTES, SCREEN)
    )
    langs = np.concatenate([held.langs for held in posts])
    for lang, flagged_from in product(set(langs), (review, review * NEAR)):
        if (flagged := (full >= flagged_from) & (langs == lang)).any():
            limit = min(limit, np.quantile(screen[flagged], 1 - keeps))
    best = voted.scheme.merit(voted.task_scores(manifest, DEFAULT))
    for gate in np.linspace(limit, 0, 20, endpoint=False).round(5).tolist():
        gated = but(manifest, gates=but(manifest.gates, clear_below=gate))
        merit = voted.scheme.merit(voted.task_scores(gated, DEFAULT, screen=True))
        if all(best[task] - merit[task] <= COST for task in best):
            return float(gate)
    return 0.0


def figures(held: HeldOut, manifest: Manifest) -> dict[str, float]:
    cleared = held.scores(manifest, SCREEN) < manifest.gates.clear_below
    flagged = held.scores(manifest) >= manifest.actions.review
    return {"cleared": cleared.mean(), "kept": 1 - (cleared & flagged).sum() / max(flagged.sum(), 1)}
