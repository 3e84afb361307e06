"""The screen: a small encoder that learns from the votes, and from the full model on ordinary posts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from jurystream.datasets.item import Item
from jurystream.model.bundle import Bundle
from jurystream.questions import NO, YES, germs_spread
from jurystream.systems.jury import jury
from jurystream_training.fitting import BLOCK
from jurystream_training.hearing import Hearing, hear
from jurystream_training.tuning import task_scores

# The aims are 97% kept and a cost of 0.005 on new data. A gate fitted right at them would miss half the time.
KEPT = 0.985
COST = 0.003
NEAR = 0.85  # of the review threshold. Posts that are nearly flagged count too, since flagged ones are few


def model_labelled(items: Sequence[Item], teacher: Bundle) -> Iterator[Item]:
    """Unlabelled posts, with the full model's vote shares in the place of a panel's."""
    [encoder] = teacher.manifest.encoders
    for start in range(0, len(items), BLOCK):
        block = items[start : start + BLOCK]
        shares = Hearing(teacher, block, hear(encoder, teacher.path, block)).shares("votes", {})
        for item, row in zip(block, shares.tolist(), strict=True):
            german = teacher.manifest.scheme == "germs"
            soft = germs_spread(row) if german else {"sexist": {NO: row[0], YES: row[1]}}
            yield replace(item, soft=soft, votes=[])


def fit_gate(voted: Hearing, ordinary: Hearing | None, thresholds: Mapping[str, float]) -> float:
    """The highest score below which the screen may answer for the full model. 0: never."""
    review = voted.bundle.manifest.actions.review
    limit = review * NEAR
    for hearing, flagged_from in product(filter(None, (voted, ordinary)), (review, review * NEAR)):
        flagged = 1 - hearing.shares("votes", thresholds)[:, 0] >= flagged_from
        if flagged.any():
            limit = min(limit, np.quantile(1 - hearing.shares("screen", thresholds)[flagged, 0], 1 - KEPT))
    full = task_scores(voted, voted.run(jury, thresholds))
    for gate in np.linspace(limit, 0, 20, endpoint=False).round(4).tolist():
        scores = task_scores(voted, voted.run(jury, {**thresholds, "screen.clear_below": gate}))
        if all((full[task] - scores[task]) * (-1 if task == "subtask2" else 1) <= COST for task in full):
            return float(gate)
    return 0.0


def gate_figures(hearing: Hearing, thresholds: Mapping[str, float]) -> dict[str, float]:
    cleared = 1 - hearing.shares("screen", thresholds)[:, 0] < thresholds["screen.clear_below"]
    flagged = 1 - hearing.shares("votes", thresholds)[:, 0] >= hearing.bundle.manifest.actions.review
    return {"cleared": cleared.mean(), "kept": 1 - (cleared & flagged).sum() / max(flagged.sum(), 1)}
