"""Fit a deciding bundle's thresholds for review and hold, on the rule that is served."""

from collections import Counter

import numpy as np

from jurystream.evaluation.thresholds import STEPS, hold_steps, lowest_within, review_steps
from jurystream.model.manifest import Manifest, Thresholds
from jurystream.moderation.policy import Policy
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import Goals

ROUNDING = STEPS // 100


def fit_thresholds(held: HeldOut, manifest: Manifest, goals: Goals) -> Manifest:
    """The recipe's own are the lowest that are tried. They rise until ordinary posts are left in peace."""
    reading, questions = held.reading(manifest), dict(manifest.actions.questions)
    weights, by_language = held.weights, held.ordinary_by_language.values()
    for question, most in goals.ordinary_flagged.items():
        policy, least = Policy.of(manifest, [question], gated=False), manifest.actions.of(question)
        steps = review_steps(policy, reading, question)
        # One threshold for all languages, or an author could pick the laxest.
        review = max([least.review, *(_within(steps[rows], weights[rows], most) for rows in by_language)])
        steps, harmless = hold_steps(policy, reading, question), held.shares_for(question) == 0
        hold = max(review, least.hold, _within(steps[harmless], weights[harmless], goals.harmless_held))
        questions[question] = Thresholds(review=review, hold=hold)
    return but(manifest, actions=but(manifest.actions, questions=questions))


def _within(steps: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The lowest threshold, in hundredths, that at most this share of the posts reach."""
    if not len(steps):
        return 0
    counts = Counter[int]()
    for step, weight in zip(steps.tolist(), weights.tolist(), strict=True):
        counts[step] += weight
    return min(0.99, -(-lowest_within(counts, share * weights.sum()) // ROUNDING) / 100)
