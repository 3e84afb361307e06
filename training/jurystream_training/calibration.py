"""Make probabilities mean what they say, by maximum likelihood on the validation part."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize

from jurystream.questions import SEVERITIES
from jurystream.systems import germs_panel
from jurystream.systems.outcomes import tallies, tally_chances
from jurystream_training.hearing import Hearing

PRIOR = 2.0  # pulls towards the starting values, which only matters for a small validation part


def _most_likely(start: Mapping[str, float], loss: Callable[[dict[str, float]], float]) -> dict[str, float]:
    origin = np.array(list(start.values()))

    def penalised(values: np.ndarray) -> float:
        return loss(dict(zip(start, values, strict=True))) + PRIOR * float(((values - origin) ** 2).sum())

    bounds = [(0.2, 5) if name.endswith(".scale") else (-3, 3) for name in start]
    found = minimize(penalised, origin, bounds=bounds, options={"eps": 1e-3, "ftol": 1e-6})
    return dict(zip(start, found.x.round(3).tolist(), strict=True))


def calibrate_votes(hearing: Hearing, stage: str) -> dict[str, float]:
    """A scale and a shift for the logits, so that the score matches the share of sexist votes."""
    shares = np.array([item.share for item in hearing.items])

    def loss(values: dict[str, float]) -> float:
        harmless = hearing.shares(stage, values)[:, 0].clip(1e-6, 1 - 1e-6)
        return float(-(shares * np.log(1 - harmless) + (1 - shares) * np.log(harmless)).sum())

    return _most_likely({f"{stage}.scale": 1.0, f"{stage}.shift": 0.0}, loss)


def calibrate_panel(hearing: Hearing, thresholds: Mapping[str, float]) -> dict[str, float]:
    """How much a German panel's votes hang together, from the tallies that real panels gave."""
    by_size = defaultdict(list)
    for item, panel in zip(hearing.items, hearing.panels("votes", thresholds), strict=True):
        if len(panel) <= germs_panel.LARGEST_EXACT:
            tally = np.array(list(item.soft["dist_multi"].values())) * len(panel)
            by_size[len(panel)].append(
                (panel, np.abs(tallies(len(panel), len(SEVERITIES)) - tally).sum(1).argmin())
            )
    groups = [tuple(map(np.array, zip(*alike, strict=True))) for alike in by_size.values()]

    def loss(values: dict[str, float]) -> float:
        chances = [tally_chances(panels, *values.values())[range(len(true)), true] for panels, true in groups]
        return float(-sum(np.log(group + 1e-12).sum() for group in chances))

    return _most_likely(germs_panel.SHAPE, loss)
