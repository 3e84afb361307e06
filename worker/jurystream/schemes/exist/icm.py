"""The Information Contrast Measure (Amigó and Delgado), for EXIST's hierarchy.

PyEvALL, the lab's scorer, cannot be installed beside torch. Tests hold these functions to its answers.
Arrays are post × label. Column 0 is NO; the others are YES alone, or its children.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

Information = Callable[[np.ndarray], np.ndarray]
SMOOTHING = 0.001


def _contrast(information: Information, gold: np.ndarray, answers: np.ndarray) -> tuple[float, float]:
    """ICM, and its normalised form, in which the gold labels score 1."""
    best = information(gold).mean()
    icm = 2 * information(answers).mean() + 2 * best - 3 * information(np.maximum(gold, answers)).mean()
    return float(icm), max(0.0, float((icm + best) / (2 * best))) if best else 0.0


def icm(gold: np.ndarray, answers: np.ndarray) -> tuple[float, float]:
    def surprise(column: np.ndarray) -> np.ndarray:
        return -np.log2(np.maximum(column.mean(0), 1 / len(gold)))

    each, parent = surprise(gold), surprise(gold[:, 1:].max(1))

    def information(labels: np.ndarray) -> np.ndarray:
        return labels @ each - np.maximum(labels[:, 1:].sum(1) - 1, 0) * parent  # siblings share YES

    return _contrast(information, gold, answers)


def icm_soft(gold: np.ndarray, answers: np.ndarray) -> tuple[float, float]:
    def surprise(shares: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Of so high a share, under a normal curve with the gold shares' mean and mean deviation."""
        deviation = np.maximum(np.abs(among - among.mean(0)).mean(0), 1e-12)
        above = 1 - ndtr((shares - among.mean(0)) / deviation)
        return np.where(shares == 0, 0, -np.log2(np.where(above == 0, 1 / len(gold), above)))

    parent = gold[:, 1:].max(1, keepdims=True)

    def information(shares: np.ndarray) -> np.ndarray:
        shared = surprise(np.sort(shares[:, 1:], axis=1)[:, :-1], parent)
        return surprise(shares, gold).sum(1) - shared.sum(1)

    return _contrast(information, gold, answers)


def cross_entropy(gold: np.ndarray, answers: np.ndarray) -> float:
    """In bits, after raising zeros a little, as the lab does."""
    gold, answers = (np.where(shares > 0, shares, SMOOTHING) for shares in (gold, answers))
    gold, answers = (shares / shares.sum(1, keepdims=True) for shares in (gold, answers))
    return float(-(gold * np.log2(answers)).sum(1).mean())
