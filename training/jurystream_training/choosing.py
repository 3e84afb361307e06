"""Every number in a manifest that is fitted on held-out posts, and the scores that they give there."""

import sys
from collections.abc import Sequence
from itertools import product

import numpy as np

from jurystream.evaluation import moderation
from jurystream.model.manifest import SCREEN, Calibration, Manifest, Unsure
from jurystream.schemes.likelihood import most_likely
from jurystream.schemes.scheme import VOTES
from jurystream.systems import systems_of
from jurystream_training import goals, screening
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import Recipe
from jurystream_training.tuning import tune

WEIGHTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
EDGES = (0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3)  # how near to 0 or 1 a score counts as sure


def choose(recipe: Recipe, voted: Sequence[HeldOut], manifest: Manifest) -> Manifest:
    """`voted` has the validation part, by source."""
    print(f"Fitting thresholds on {sum(len(held.items) for held in voted)} held-out posts", file=sys.stderr)
    for held in voted:
        manifest = calibrate(held, VOTES, manifest)
    for encoder in [name for name in manifest.gates.unsure if name not in recipe.unsure]:
        manifest = _gate_encoder(voted, encoder, manifest, recipe.goals.gain_kept)
    if recipe.goals.ordinary_flagged:
        manifest = but(manifest, actions=goals.fit_actions(voted[0], manifest, recipe.goals))
    for held in voted:
        for system in systems_of(held.bundle):
            manifest = tune(held, system, manifest)
    return manifest


def choose_screen(recipe: Recipe, voted: HeldOut, ordinary: HeldOut | None, manifest: Manifest) -> Manifest:
    manifest = calibrate(voted, SCREEN, manifest)
    gate = screening.fit_gate(voted, ordinary, manifest, recipe.goals.screen_keeps)
    return but(manifest, gates=but(manifest.gates, clear_below=gate))


def calibrate(held: HeldOut, stage: str, manifest: Manifest) -> Manifest:
    """A scale and a shift for the logits, so that the score matches the share of sexist votes."""

    def with_values(values: dict[str, float]) -> Manifest:
        own = {held.scheme.own_name(stage, held.source): Calibration(**values)}
        return but(manifest, calibration=manifest.calibration | own)

    start = Calibration().model_dump()
    return with_values(most_likely(start, lambda v: held.log_loss(held.scores(with_values(v), stage))))


def _gate_encoder(voted: Sequence[HeldOut], encoder: str, manifest: Manifest, gain_kept: float) -> Manifest:
    """A later encoder's weight, and the band that asks it least while it keeps most of what it gains."""

    def with_gate(gate: Unsure) -> Manifest:
        return but(manifest, gates=but(manifest.gates, unsure=manifest.gates.unsure | {encoder: gate}))

    def loss(gate: Unsure) -> float:
        """Squared, since a log loss would pay for telling two clearly harmless scores apart."""
        return sum(float(((held.scores(with_gate(gate)) - held.shares) ** 2).sum()) for held in voted)

    always, never = min((Unsure(weight=weight) for weight in WEIGHTS), key=loss), Unsure(weight=0)
    allowed = loss(never) + gain_kept * min(0, loss(always) - loss(never))
    before = np.concatenate([held.scores(with_gate(never)) for held in voted])
    bands = [but(always, above=low, below=1 - high) for low, high in product(EDGES, EDGES)]
    bands.sort(key=lambda band: ((band.above <= before) & (before <= band.below)).sum())
    return with_gate(next((band for band in bands if loss(band) <= allowed), bands[0]))


def figures(voted: Sequence[HeldOut], manifest: Manifest) -> dict[str, float]:
    found: dict[str, float] = {}
    for held in voted:
        own, scores = {}, held.scores(manifest)
        for system in systems_of(held.bundle):
            found |= {f"{system}.{task}": x for task, x in held.task_scores(manifest, system).items()}
        own["votes.calibration_error"] = moderation.calibration(scores, held.shares)["error"]
        for action in ("review", "hold"):
            caught = moderation.catch(scores >= getattr(manifest.actions, action), held.shares)
            own |= {f"{action}.{name}": value for name, value in caught.items() if value is not None}
        found |= {held.scheme.own_name(name, held.source): value for name, value in own.items()}
        found |= goals.figures(held, goals.flagged_by(held, manifest))
    return {name: round(float(value), 4) for name, value in found.items()}
