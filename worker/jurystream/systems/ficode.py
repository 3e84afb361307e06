"""FICODE (Maoro and Geierhos, GermEval 2024): six classifiers behind gates."""

import hashlib
import math
from bisect import bisect
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import PositiveFloat

from jurystream.messages import Labels
from jurystream.schemes.germs.labels import SEVERITIES
from jurystream.schemes.germs.panel import Threshold
from jurystream.schemes.scheme import Answer, Dial, Parameters
from jurystream.systems.stages import Case, Stages


class Thresholds(Parameters):
    m1: Threshold = 0.5
    m2: Threshold = 0.5
    m3: Threshold = 0.5
    m6: Threshold = 0.5
    # For subtask 2: a factor on m1's odds, since some vote is likelier than each vote is, and a power of m5's
    # chances, since a draw from flat ones is mostly noise. The paper has 1 for both.
    odds: Annotated[PositiveFloat, Dial(np.geomspace(0.05, 1, 13).round(3).tolist())] = 1.0
    boldness: Annotated[PositiveFloat, Dial.between(1, 4)] = 1.0


async def ficode(cases: Sequence[Case], stages: Stages) -> list[Answer]:
    thresholds = dict(stages.parameters("ficode", Thresholds))

    def passing(stage: str, chances: dict[Case, float]) -> set[Case]:
        return {case for case, chance in chances.items() if chance >= thresholds[stage]}

    # Subtask 1: the paper's Figure 3.
    m1 = await stages.chance("m1", cases)
    bin_one = passing("m1", m1)
    some = [case for case in cases if case in bin_one]
    bin_maj = passing("m2", await stages.chance("m2", some))
    bin_all = passing("m3", await stages.chance("m3", some))
    bin_maj |= bin_all
    most = [case for case in cases if case in bin_maj]
    m4 = dict(zip(most, await stages.ask("m4", most), strict=True))
    m5 = dict(zip(cases, await stages.ask("m5", cases), strict=True))
    disagree = passing("m6", await stages.chance("m6", [case for case in cases if case not in bin_all]))

    answers = []
    for case in cases:
        labels: Labels = {
            "bin_maj": case in bin_maj,
            "bin_one": case in bin_one,
            "bin_all": case in bin_all,
            "multi_maj": SEVERITIES[m4.get(case, m5[case]).argmax()],
            "disagree_bin": case in disagree,
        }
        # Subtask 2: Figure 4.
        yes, severities = m1[case] * thresholds["odds"], m5[case] ** thresholds["boldness"]
        sexist = nearest_distribution(yes / (yes + (1 - m1[case])), case.post.panel)
        drawn = weighted_random_selection(severities / severities.sum(), case.post.panel, seed=case.post.id)
        likely = {"dist_bin": {"0": 1 - sexist, "1": sexist}, "dist_multi": drawn}
        answers.append(Answer(labels, likely))
    return answers


def nearest_distribution(chance: float, panel: int) -> float:
    """The Nearest Distribution Matcher: the closest share that a panel of this size can give."""
    return math.floor(chance * panel + 0.5) / panel


def weighted_random_selection(chances: np.ndarray, panel: int, seed: str) -> dict[str, float]:
    """The Weighted Random Selector: one draw a seat. A hash draws the same under any library version."""
    draws = np.frombuffer(hashlib.shake_128(seed.encode()).digest(4 * panel), "<u4") / 2**32
    edges = chances.cumsum()[:-1].tolist()
    votes = [bisect(edges, draw) for draw in draws.tolist()]
    return {label: votes.count(index) / panel for index, label in enumerate(SEVERITIES)}
