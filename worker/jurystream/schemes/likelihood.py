"""Maximum likelihood for a few parameters. It needs SciPy, so only training imports it."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import minimize

PRIOR = 2.0  # pulls towards the starting values, which only matters for a small validation part


def most_likely(start: Mapping[str, float], loss: Callable[[dict[str, float]], float]) -> dict[str, float]:
    origin = np.array(list(start.values()))

    def penalised(values: np.ndarray) -> float:
        return loss(dict(zip(start, values, strict=True))) + PRIOR * float(((values - origin) ** 2).sum())

    bounds = [(0.2, 5) if name == "scale" else (-3, 3) for name in start]
    found = minimize(penalised, origin, bounds=bounds, options={"eps": 1e-3, "ftol": 1e-6})
    return dict(zip(start, found.x.round(3).tolist(), strict=True))
