"""An English or Spanish verdict as one imagined panel: `likely` is its votes, and the labels follow them."""

import math
from collections.abc import Mapping

import numpy as np

from jurystream.messages import Labels, Spread
from jurystream.model.readout import sigmoid
from jurystream.systems.ruling import exist_spread
from jurystream.systems.uned import exist_labels


def yes_votes(share: float, seats: int, thresholds: Mapping[str, float], own: str) -> tuple[bool, float]:
    """Whether the post is sexist, and the share of the panel that says so. The two always agree."""
    sexist = share >= thresholds.get(f"{own}sexist", 0.5)
    odds = math.log((share + 1e-9) / (1 - share + 1e-9))
    bold = sigmoid(np.array(thresholds.get(f"{own}boldness", 1.0) * odds + thresholds.get(f"{own}lean", 0.0)))
    votes = round(float(bold) * seats)
    return sexist, (max(votes, -(-seats // 2)) if sexist else min(votes, seats // 2)) / seats


def decode(
    source: str,
    panel: np.ndarray,
    intention: np.ndarray,
    categories: np.ndarray,
    thresholds: Mapping[str, float],
    own: str,
) -> tuple[Labels, Spread]:
    """From seat × (no, yes), and the chance of each intention and category in a yes vote.

    ICM-Soft charges twice as much for too low a share as for too high a one, so the best guess is
    bolder than the expected shares. How much bolder is fitted.
    """
    seats, share = len(panel), float(panel[:, 1].mean())
    sexist, yes = yes_votes(share, seats, thresholds, own)
    intention = intention.copy()
    intention[0] *= thresholds.get(f"{own}weight_direct", 1.0)
    intention **= thresholds.get(f"{own}intention_boldness", 1.0)
    why = (yes * intention / intention.sum()).tolist()
    chances = share * categories
    votes = np.round(seats * chances * thresholds.get(f"{own}category_boldness", 1.0))
    least = min(thresholds.get(f"{own}category", 1 / 3), chances.max())
    kinds = np.minimum(np.maximum(votes, sexist & (chances >= least)) / seats, yes).tolist()
    return exist_labels(source, sexist, why, chances.tolist(), least), exist_spread(source, yes, why, kinds)
