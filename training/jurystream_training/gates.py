"""Fit the gates: when a later encoder is asked."""

from collections.abc import Sequence

import numpy as np

from jurystream.model.manifest import SEXISM, Manifest, Unsure
from jurystream.moderation.policy import HOLD, Policy
from jurystream.moderation.reading import questions_of
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import Goals

WEIGHTS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
RESEARCH_GATES = (0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01, 0)
ENOUGH = 100  # flagged posts, to tell how many of them a gate keeps


def with_gate(manifest: Manifest, encoder: str, gate: Unsure) -> Manifest:
    return but(manifest, gates=but(manifest.gates, unsure=manifest.gates.unsure | {encoder: gate}))


def _error(voted: Sequence[HeldOut], manifest: Manifest) -> float:
    """Squared, since a log loss would pay for telling two clearly harmless scores apart."""
    return sum(float(np.nansum(held.weights * (held.scores(manifest) - held.shares) ** 2)) for held in voted)


def fit_weight(voted: Sequence[HeldOut], encoder: str, manifest: Manifest) -> Manifest:
    """A later encoder's share in the mean, if it were always asked."""
    tried = (with_gate(manifest, encoder, Unsure(weight=weight)) for weight in WEIGHTS)
    return min(tried, key=lambda each: _error(voted, each))


def fit_research_gate(voted: Sequence[HeldOut], encoder: str, manifest: Manifest, kept: float) -> Manifest:
    """The highest gate that keeps this share of what the encoders behind it gain."""
    always, never = manifest.gates.unsure[encoder], with_gate(manifest, encoder, Unsure(above=1))
    allowed = _error(voted, never) + kept * min(0, _error(voted, manifest) - _error(voted, never))
    tried = [with_gate(manifest, encoder, but(always, above=above)) for above in RESEARCH_GATES]
    return next((each for each in tried if _error(voted, each) <= allowed), tried[0])


def by_language(flagged: np.ndarray, langs: np.ndarray) -> list[np.ndarray]:
    """The flagged posts of each language. Languages with too few are taken together."""
    groups = [each for lang in set(langs) if (each := flagged & (langs == lang)).sum() >= ENOUGH]
    rest = flagged & ~np.any(groups, 0)
    return groups + [rest] * int(rest.sum() >= ENOUGH)


def fit_gate(held: HeldOut, encoder: str, manifest: Manifest, goals: Goals) -> Manifest:
    """For a deciding bundle, and each question: the highest gate that keeps what is rightly flagged."""
    reading, before, gates = held.reading(manifest), manifest.gates.unsure[encoder], {}
    langs = held.langs
    for question in questions_of(held.bundle):
        full = held.rightly(manifest, question, reading)
        groups = [(each, 1, goals.gate_keeps) for each in by_language(full > 0, langs)]
        groups += [(full > 0, 1, goals.gate_keeps), (full == HOLD, HOLD, goals.gate_keeps_held)]
        # With few flagged posts, the gate can only sink from the one that the recipe started with.
        top = manifest.actions.of(question).review
        top = top if (full > 0).sum() >= ENOUGH else min(top, before.others.get(question, before.above))
        for gate in [*(top * 0.9 ** np.arange(60)).round(4).tolist(), 0]:
            tried = with_gate(manifest, encoder, Unsure(above=gate, weight=before.weight))
            actions = Policy.of(tried, [question]).decide(reading).actions
            if all((actions[rows] >= action).sum() >= keeps * rows.sum() for rows, action, keeps in groups):
                break
        gates[question] = gate
    return with_gate(manifest, encoder, Unsure(above=gates.pop(SEXISM), others=gates, weight=before.weight))
