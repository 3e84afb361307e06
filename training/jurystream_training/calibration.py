"""Fit a scale and a shift for a stage's logits, so that its scores match the share of yes votes."""

from collections.abc import Callable

import numpy as np

from jurystream.model.manifest import Calibration, Manifest
from jurystream.schemes.likelihood import most_likely
from jurystream_training.held_out import but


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
