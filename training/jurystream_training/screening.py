"""The screen: a cheap model that learns from the full one, and the gate below which it answers alone."""

import asyncio
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from jurystream.datasets.disk_list import DiskList
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SCREEN, Encoder, Manifest
from jurystream.moderation.actions import scores_of
from jurystream.schemes.binary import KINDS
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES
from jurystream.systems import DEFAULT
from jurystream.systems.stages import Case, Stages
from jurystream_training.encoders import fit_once
from jurystream_training.examples import encoder_text, showings
from jurystream_training.fitting import BLOCK
from jurystream_training.goals import flagged_by
from jurystream_training.held_out import Fitted, HeldOut, but
from jurystream_training.recipe import Recipe
from jurystream_training.sources import ORDINARY
from jurystream_training.split import Parts

COST = 0.002  # on a shared task's score, so that it stays within 0.003 on new posts
NEAR = 0.85  # of the review threshold. Posts that are nearly flagged count too, since flagged ones are few
DRAWS = 2  # a screen learns on about the rows that this many of the full model's epochs show


def fit_screen(recipe: Recipe, name: str, parts: Parts, teacher: Bundle, voted: HeldOut) -> Encoder:
    """It learns the teacher's scores. With folds, a training post's are from the fold that never saw it."""
    own: Iterable[Item]
    if recipe.folds:
        unseen = voted.part([not held for held in in_validation(voted, parts)])
        own = unseen.run(lambda cases, stages: _labelled(unseen.items, cases, stages), teacher.manifest)
    else:
        rng, votes = random.Random(0), voted.scheme.own_name(VOTES, voted.source)
        drawn = (
            item
            for item in parts.training
            if voted.scheme.own_name(VOTES, item.source) == votes
            and rng.random() < DRAWS * showings(item, item.post.text, recipe.sources)
        )
        own = _model_labelled(drawn, teacher)
    return fit_once(recipe, name, chain(own, _model_labelled(parts.unlabelled, teacher)), teacher.path)


def in_validation(voted: HeldOut, parts: Parts) -> list[bool]:
    texts = {item.post.text for item in parts.validation}
    return [item.post.text in texts for item in voted.items]


def _model_labelled(items: Iterable[Item], teacher: Bundle) -> Iterator[Item]:
    posts = DiskList(item for item in items if encoder_text(item))
    for start in range(0, len(posts), BLOCK):
        block = posts[start : start + BLOCK]
        cases = [Case(item.post, encoder_text(item, teacher.manifest.emoji_language)) for item in block]
        yield from asyncio.run(_labelled(block, cases, Stages(teacher, "forum", Fitted(teacher).infer)))


async def _labelled(items: Sequence[Item], cases: Sequence[Case], stages: Stages) -> list[Item]:
    """The posts, with the full model's shares in the place of a panel's."""
    details = {stage: await stages.shares(stage, cases) for stage in stages.scheme.details}
    spreads = stages.scheme.expected(stages.source, await stages.panel_shares(cases), details)
    return [
        replace(item, soft=soft | {KINDS: kinds or {}}, share=score, votes=[], origin="")
        for item, soft, (score, kinds) in zip(items, spreads, await scores_of(cases, stages), strict=True)
    ]


def fit_gate(voted: HeldOut, ordinary: HeldOut | None, manifest: Manifest, keeps: float) -> float:
    """The highest score below which the screen may answer for the full model. 0: never."""
    actions = manifest.actions
    limit = min(actions.review, actions.possible_threat) * NEAR
    posts = list(filter(None, (voted, ordinary)))
    screen = np.concatenate([held.scores(manifest, SCREEN) for held in posts])
    langs = np.concatenate([held.langs for held in posts])
    usual = np.array(
        [item.share is None or ORDINARY in item.post.meta for held in posts for item in held.items]
    )
    flags = [np.concatenate([flagged_by(held, manifest, share) for held in posts]) for share in (1, NEAR)]
    for among, flag in product([usual, *(langs == lang for lang in set(langs))], flags):
        if (flagged := flag & among).any():
            limit = min(limit, np.quantile(screen[flagged], 1 - keeps))
    best = voted.scheme.merit(voted.task_scores(manifest, DEFAULT))
    for gate in np.linspace(limit, 0, 20, endpoint=False).round(5).tolist():
        gated = but(manifest, gates=but(manifest.gates, clear_below=gate))
        merit = voted.scheme.merit(voted.task_scores(gated, DEFAULT, screen=True))
        if all(best[task] - merit[task] <= COST for task in best):
            return float(gate)
    return 0.0


def figures(posts: Mapping[str, HeldOut | None], manifest: Manifest) -> dict[str, float]:
    found = {}
    for name, held in posts.items():
        if held:
            cleared = held.scores(manifest, SCREEN) < manifest.gates.clear_below
            flagged = flagged_by(held, manifest)
            found[f"screen.{name}.cleared"] = cleared.mean()
            found[f"screen.{name}.kept"] = 1 - (cleared & flagged).sum() / max(flagged.sum(), 1)
    return {name: round(float(value), 4) for name, value in found.items()}
