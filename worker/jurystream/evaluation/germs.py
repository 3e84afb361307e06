"""GerMS-Detect: subtask 1 is a mean of macro F1 scores, subtask 2 a mean Jensen-Shannon distance."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import jensenshannon
from sklearn.metrics import f1_score

from jurystream.datasets.item import Item
from jurystream.systems.ruling import Ruling

LABELS = ["bin_maj", "bin_one", "bin_all", "multi_maj", "disagree_bin"]
DISTRIBUTIONS = {"dist_bin": 2, "dist_multi": 5}
RESAMPLES = 300


def _pairs(items: Sequence[Item], rulings: Sequence[Ruling]) -> np.ndarray:
    """Label × (target, answer) × post. Where several answers count, the one given is the target."""
    codes: dict[Any, int] = {}
    pairs = [
        [
            codes.setdefault(value, len(codes))
            for value in (answer if answer in item.hard[name] else item.hard[name][0], answer)
        ]
        for name in LABELS
        for item, answer in zip(items, (ruling.labels[name] for ruling in rulings), strict=True)
    ]
    return np.array(pairs).reshape(len(LABELS), len(items), 2).transpose(0, 2, 1)


def _f1(pairs: np.ndarray) -> list[float]:
    return [float(f1_score(*label, average="macro", zero_division=0)) for label in pairs]


def _distances(items: Sequence[Item], rulings: Sequence[Ruling]) -> np.ndarray:
    """Distribution × post."""
    with np.errstate(invalid="ignore"):  # equal rows can round to a divergence just below 0
        distances = [
            jensenshannon(
                [list(item.soft[name].values()) for item in items],
                [list(ruling.likely[name].values()) for ruling in rulings],
                base=2,
                axis=1,
            )
            for name in DISTRIBUTIONS
        ]
    return np.nan_to_num(distances)


def score(items: Sequence[Item], rulings: Sequence[Ruling]) -> dict[str, Any]:
    f1, distances = _f1(_pairs(items, rulings)), _distances(items, rulings).mean(1).tolist()
    return {
        "subtask1": {"score": float(np.mean(f1)), **dict(zip(LABELS, f1, strict=True))},
        "subtask2": {"score": float(np.mean(distances)), **dict(zip(DISTRIBUTIONS, distances, strict=True))},
    }


def intervals(items: Sequence[Item], rulings: Sequence[Ruling]) -> dict[str, list[float]]:
    """95% bootstrap intervals over posts."""
    pairs, distances = _pairs(items, rulings), _distances(items, rulings)
    samples = np.random.default_rng(0).integers(len(items), size=(RESAMPLES, len(items)))
    scores = [(np.mean(_f1(pairs[..., sample])), distances[:, sample].mean()) for sample in samples]
    return dict(
        zip(["subtask1", "subtask2"], np.percentile(scores, [2.5, 97.5], axis=0).T.tolist(), strict=True)
    )


def write_submission(items: Sequence[Item], rulings: Sequence[Ruling], folder: Path) -> None:
    columns = [f"{name}_{index}" for name, size in DISTRIBUTIONS.items() for index in range(size)]
    hard, soft = [["id", *LABELS]], [["id", *columns]]
    for item, ruling in zip(items, rulings, strict=True):
        # No published id starts like a formula. One that does must not run as one in a spreadsheet.
        key = f"'{item.post.id}" if item.post.id.lstrip()[:1] in tuple("=+-@") else item.post.id
        labels = [ruling.labels[name] for name in LABELS]
        hard.append([key, *(str(int(label) if isinstance(label, bool) else label) for label in labels)])
        soft.append([key, *(str(share) for name in DISTRIBUTIONS for share in ruling.likely[name].values())])
    for name, rows in (("st1.tsv", hard), ("st2.tsv", soft)):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
