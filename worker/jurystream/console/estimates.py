"""Figures with 95% intervals, from the posts that moderators decided and the counts of all.

Posts fall into strata by their action. Each stratum's share of abuse is drawn from its Jeffreys
posterior, and a figure's interval is the middle of what those draws make of it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

DRAWS = 4000
TAILS = 0.025, 0.975
NORMAL = 1.96
FEWEST = 6  # values, for their whole range to hold the median 95 times in 100


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass
class Sample:
    """Decided posts, each weighed by one over its chance of being shown."""

    size: int = 0
    weight: float = 0
    squares: float = 0
    yes: float = 0

    def add(self, weight: float, yes: bool) -> None:
        self.size += 1
        self.weight += weight
        self.squares += weight**2
        self.yes += weight * yes

    @property
    def share(self) -> float:
        return min(1, self.yes / self.weight)

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """Unequal weights count for fewer posts (Kish)."""
        worth, share = (self.weight**2 / self.squares, self.share) if self.size else (0, 0)
        return rng.beta(worth * share + 0.5, worth * (1 - share) + 0.5, DRAWS)


class Stratum(NamedTuple):
    posts: float
    sample: Sample
    share: float  # the sample's, or that of similar posts if it is empty


def around(value: float, draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws, TAILS).tolist()
    return Estimate(value, min(low, value), max(high, value))


def share_of(yes: int, total: int) -> Estimate | None:
    sample = Sample(total, total, total, yes)
    return around(sample.share, sample.draws(np.random.default_rng(0))) if total else None


def precision_and_recall(
    flagged: Sequence[Stratum], allowed: Sequence[Stratum] | None
) -> tuple[Estimate | None, Estimate | None]:
    """Without allowed posts, nothing is known of what is missed."""
    rng, load = np.random.default_rng(0), sum(stratum.posts for stratum in flagged)
    caught, caught_draws = _abusive(flagged, rng)
    precision = around(caught / load, caught_draws / load) if load else None
    if not allowed:
        return precision, None
    missed, missed_draws = _abusive(allowed, rng)
    if not caught + missed:
        return precision, None
    return precision, around(caught / (caught + missed), caught_draws / (caught_draws + missed_draws))


def _abusive(strata: Iterable[Stratum], rng: np.random.Generator) -> tuple[float, np.ndarray]:
    value, draws = 0.0, np.zeros(DRAWS)
    for posts, sample, share in strata:
        value, draws = value + posts * share, draws + posts * sample.draws(rng)
    return value, draws


def median_of(values: Sequence[float]) -> Estimate | None:
    """Its interval runs between two of the values, whatever their distribution."""
    if len(values) < FEWEST:
        return None
    ordered = sorted(values)
    low = max(0, math.floor((len(ordered) - NORMAL * math.sqrt(len(ordered))) / 2) - 1)
    return Estimate(float(np.median(ordered)), ordered[low], ordered[-1 - low])
