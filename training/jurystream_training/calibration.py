"""Fit a scale and a shift for a stage's logits, so that its scores match the share of yes votes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from jurystream.model.manifest import SEXISM, Calibration, Manifest
from jurystream.moderation.policy import Policy
from jurystream.schemes.likelihood import most_likely
from jurystream.schemes.scheme import VOTES
from jurystream_training.held_out import HeldOut, but


def calibrate(
    manifest: Manifest,
    stage: str,
    scores_with: Callable[[Manifest], np.ndarray],
    shares: np.ndarray,
    weights: np.ndarray | None = None,
) -> Manifest:
    counts = 1 if weights is None else weights / weights.mean()

    def with_values(values: dict[str, float]) -> Manifest:
        return but(manifest, calibration=manifest.calibration | {stage: Calibration(**values)})

    def log_loss(values: dict[str, float]) -> float:
        scores = scores_with(with_values(values)).clip(1e-6, 1 - 1e-6)
        return float(-np.nansum(counts * (shares * np.log(scores) + (1 - shares) * np.log(1 - scores))))

    return with_values(most_likely(Calibration().model_dump(), log_loss))


def calibrate_question(held: HeldOut, manifest: Manifest, question: str) -> Manifest:
    """For a deciding bundle. The posts are read once, and each try only moves the passages' log odds."""
    stage, reading = VOTES if question == SEXISM else question, held.reading(but(manifest, calibration={}))
    policy, odds = Policy.of(manifest, [question], gated=False), logit(reading.chances[question])

    def scores_with(tried: Manifest) -> np.ndarray:
        chances = expit(tried.calibration[stage].scale * odds + tried.calibration[stage].shift)
        return policy.decide(replace(reading, chances={question: chances})).scores[question]

    return calibrate(manifest, stage, scores_with, held.shares_for(question), held.weights)
