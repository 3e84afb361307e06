"""GerMS-Detect: subtask 1 is a mean of macro F1 scores, subtask 2 a mean Jensen-Shannon distance."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import f1_score

from jurystream.schemes.germs.files import DISTRIBUTIONS, LABELS
from jurystream.schemes.germs.labels import SEVERITIES
from jurystream.schemes.germs.outcomes import tallies, tally_chances
from jurystream.schemes.germs.panel import LARGEST_EXACT, Panel
from jurystream.schemes.item import Item
from jurystream.schemes.likelihood import most_likely
from jurystream.schemes.scheme import Answer

RESAMPLES = 300


def _pairs(items: Sequence[Item], answers: Sequence[Answer]) -> np.ndarray:
    """Label × (target, answer) × post. Where several answers count, the one given is the target."""
    codes: dict[Any, int] = {}
    pairs = [
        [
            codes.setdefault(value, len(codes))
            for value in (answer if answer in item.hard[name] else item.hard[name][0], answer)
        ]
        for name in LABELS
        for item, answer in zip(items, (each.labels[name] for each in answers), strict=True)
    ]
    return np.array(pairs).reshape(len(LABELS), len(items), 2).transpose(0, 2, 1)


def _f1(pairs: np.ndarray) -> list[float]:
    return [float(f1_score(*label, average="macro", zero_division=0)) for label in pairs]


def _distances(items: Sequence[Item], answers: Sequence[Answer]) -> np.ndarray:
    """Distribution × post."""
    with np.errstate(invalid="ignore"):  # equal rows can round to a divergence just below 0
        distances = [
            jensenshannon(
                [list(item.soft[name].values()) for item in items],
                [list(answer.likely[name].values()) for answer in answers],
                base=2,
                axis=1,
            )
            for name in DISTRIBUTIONS
        ]
    return np.nan_to_num(distances)


def score(items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, Any]:
    f1, distances = _f1(_pairs(items, answers)), _distances(items, answers).mean(1).tolist()
    return {
        "subtask1": {"score": float(np.mean(f1)), **dict(zip(LABELS, f1, strict=True))},
        "subtask2": {"score": float(np.mean(distances)), **dict(zip(DISTRIBUTIONS, distances, strict=True))},
    }


def intervals(items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, list[float]]:
    """95% bootstrap intervals over posts."""
    pairs, distances = _pairs(items, answers), _distances(items, answers)
    samples = np.random.default_rng(0).integers(len(items), size=(RESAMPLES, len(items)))
    scores = [(np.mean(_f1(pairs[..., sample])), distances[:, sample].mean()) for sample in samples]
    return dict(
        zip(["subtask1", "subtask2"], np.percentile(scores, [2.5, 97.5], axis=0).T.tolist(), strict=True)
    )


def fit_agreement(items: Sequence[Item], panels: Sequence[np.ndarray]) -> dict[str, float]:
    """How much a panel's votes hang together, from the tallies that real panels gave."""
    by_size = defaultdict(list)
    for item, panel in zip(items, panels, strict=True):
        if len(panel) <= LARGEST_EXACT:
            tally = np.array(list(item.soft["dist_multi"].values())) * len(panel)
            true = np.abs(tallies(len(panel), len(SEVERITIES)) - tally).sum(1).argmin()
            by_size[len(panel)].append((panel, true))
    groups = [tuple(map(np.array, zip(*alike, strict=True))) for alike in by_size.values()]

    def loss(values: dict[str, float]) -> float:
        chances = [tally_chances(alike, **values)[range(len(true)), true] for alike, true in groups]
        return float(-sum(np.log(group + 1e-12).sum() for group in chances))

    return most_likely(Panel().model_dump(include={"scale", "shift", "spread", "slope"}), loss)
