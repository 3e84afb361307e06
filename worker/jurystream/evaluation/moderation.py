"""Whether scores mean what they say, and what each threshold catches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

BINS = 10
Weights = np.ndarray | None  # how many posts each stands for. None: itself alone


def calibration(scores: np.ndarray, shares: np.ndarray, weights: Weights = None) -> dict[str, Any]:
    """Mean score against the mean share of sexist votes, in ten bins, and the mean gap between the two."""
    bins, weights = np.minimum((scores * BINS).astype(int), BINS - 1), _or_ones(weights, shares)
    groups = [bins == each for each in np.unique(bins)]
    points = [
        {
            "posts": int(inside.sum()),
            "score": float(np.average(scores[inside], weights=weights[inside])),
            "share": float(np.average(shares[inside], weights=weights[inside])),
        }
        for inside in groups
    ]
    gaps = [abs(point["score"] - point["share"]) for point in points]
    return {
        "error": float(np.average(gaps, weights=[weights[each].sum() for each in groups])),
        "bins": points,
    }


def catch(
    flagged: Sequence[bool] | np.ndarray, shares: np.ndarray, weights: Weights = None
) -> dict[str, float | None]:
    """Sexist means that most of the panel said so. An even split counts in the load alone."""
    marked, weights = np.asarray(flagged, bool), _or_ones(weights, shares)
    hits, judged, sexist = (
        weights[among].sum() for among in (marked & (shares > 0.5), marked & (shares != 0.5), shares > 0.5)
    )
    return {
        "load": float(np.average(marked, weights=weights)),
        "precision": float(hits / judged) if judged else None,
        "recall": float(hits / sexist) if sexist else None,
    }


def macro_f1(flagged: np.ndarray, shares: np.ndarray, weights: Weights = None) -> float | None:
    known = shares != 0.5
    if len(set(sexist := shares[known] > 0.5)) < 2:
        return None
    weights = _or_ones(weights, shares)[known]
    return float(f1_score(sexist, flagged[known], average="macro", sample_weight=weights))


def area_under_curve(scores: np.ndarray, shares: np.ndarray, weights: Weights = None) -> float | None:
    known = (shares != 0.5) & ~np.isnan(scores)
    if len(set(sexist := shares[known] > 0.5)) < 2:
        return None
    return float(roc_auc_score(sexist, scores[known], sample_weight=_or_ones(weights, shares)[known]))


def trade_off(
    scores: np.ndarray, shares: np.ndarray, weights: Weights = None
) -> list[dict[str, float | None]]:
    return [{"threshold": step / 20, **catch(scores >= step / 20, shares, weights)} for step in range(21)]


def _or_ones(weights: Weights, shares: np.ndarray) -> np.ndarray:
    return np.ones(len(shares)) if weights is None else weights
