"""Whether scores mean what they say, and what each threshold catches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

BINS = 10


def calibration(scores: np.ndarray, shares: np.ndarray) -> dict[str, Any]:
    """Mean score against the mean share of sexist votes, in ten bins, and the mean gap between the two."""
    bins = np.minimum((scores * BINS).astype(int), BINS - 1)
    points = [
        {
            "posts": int(inside.sum()),
            "score": float(scores[inside].mean()),
            "share": float(shares[inside].mean()),
        }
        for inside in (bins == each for each in np.unique(bins))
    ]
    return {
        "error": sum(p["posts"] * abs(p["score"] - p["share"]) for p in points) / len(scores),
        "bins": points,
    }


def catch(flagged: Sequence[bool] | np.ndarray, shares: np.ndarray) -> dict[str, float | None]:
    """Sexist means that most of the panel said so. An even split counts in the load alone."""
    marked = np.asarray(flagged, bool)
    hits, judged, sexist = (
        (marked & (shares > 0.5)).sum(),
        (marked & (shares != 0.5)).sum(),
        (shares > 0.5).sum(),
    )
    return {
        "load": float(marked.mean()),
        "precision": float(hits / judged) if judged else None,
        "recall": float(hits / sexist) if sexist else None,
    }


def macro_f1(flagged: np.ndarray, shares: np.ndarray) -> float | None:
    sexist, marked = shares[shares != 0.5] > 0.5, flagged[shares != 0.5]
    return float(f1_score(sexist, marked, average="macro")) if len(set(sexist)) == 2 else None


def area_under_curve(scores: np.ndarray, shares: np.ndarray) -> float | None:
    known = (shares != 0.5) & ~np.isnan(scores)
    return (
        float(roc_auc_score(shares[known] > 0.5, scores[known]))
        if len(set(shares[known] > 0.5)) == 2
        else None
    )


def trade_off(scores: np.ndarray, shares: np.ndarray) -> list[dict[str, float | None]]:
    return [{"threshold": step / 20, **catch(scores >= step / 20, shares)} for step in range(21)]
