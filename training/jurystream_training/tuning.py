"""Fit each system's thresholds on the validation part, by running the very function that serves."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jurystream.datasets.exist import QUESTIONS, task_number
from jurystream.evaluation import exist, germs
from jurystream.evaluation.icm import icm, icm_soft
from jurystream.systems import SYSTEMS
from jurystream.systems.ruling import Ruling
from jurystream_training.hearing import Hearing

ROUNDS = 2
SMOOTHING = np.array([1, 2, 3, 2, 1])


class Dial(NamedTuple):
    start: float
    steps: Sequence[float]


def _span(start: float, low: float, high: float) -> Dial:
    return Dial(start, np.linspace(low, high, 13).round(3).tolist())


def _dials(system: str, scheme: str, source: str) -> dict[str, Dial]:
    if system == "ficode":
        return {f"ficode.{stage}": _span(0.5, 0.15, 0.75) for stage in ("m1", "m2", "m3", "m6")}
    if scheme == "germs":
        flags = {f"jury.{name}": _span(0.5, 0.15, 0.75) for name in ("bin_one", "bin_maj", "bin_all")}
        weights = Dial(1.0, np.geomspace(0.7, 5.6, 13).round(2).tolist())
        return flags | {f"jury.weight_{level}": weights for level in (1, 2, 3, 4)}
    if scheme == "binary":
        return {}
    dials = {"sexist": _span(0.5, 0.35, 0.65), "category": _span(1 / 3, 0.1, 0.46)}
    if system == "jury":
        dials |= {
            "boldness": _span(1, 0.8, 3.2),
            "lean": _span(0, -0.9, 0.9),
            "intention_boldness": _span(1, 0.6, 3),
            "weight_direct": _span(1, 0.6, 3),
            "category_boldness": _span(1, 0.8, 2),
        }
    else:
        dials = {"scale_categories": Dial(float(system != "uned-1"), [0.0, 1.0])} | dials
    if system in ("uned-2", "uned-3"):
        dials["clear_yes"] = _span(5 / 6, 0.66, 0.9)
    if system == "uned-3" or (system == "uned-2" and source == "memes"):
        dials["clear_no"] = _span(1 / 6, 0.1, 0.34)
    return {f"{system}.{'meme_' * (source == 'memes')}{name}": dial for name, dial in dials.items()}


def task_scores(hearing: Hearing, rulings: Sequence[Ruling]) -> dict[str, float]:
    if (scheme := hearing.bundle.manifest.scheme) == "binary":
        return {}
    if scheme == "germs":
        return {task: scores["score"] for task, scores in germs.score(hearing.items, rulings).items()}
    pairs, scores = list(zip(hearing.items, rulings, strict=True)), {}
    for question in QUESTIONS:
        for kind, measure in (("hard", icm), ("soft", icm_soft)):
            gold, given = exist.arrays(pairs, question, soft=kind == "soft")
            if len(gold):
                scores[f"task{task_number(pairs[0][0].source, question)}_{kind}"] = measure(gold, given)[1]
    return scores


def merit(scores: Mapping[str, float]) -> float:
    return sum(-score if task == "subtask2" else score for task, score in scores.items())


def tune(hearing: Hearing, system: str, fixed: Mapping[str, float]) -> dict[str, float]:
    def measure(values: Mapping[str, float]) -> float:
        return merit(task_scores(hearing, hearing.run(SYSTEMS[system], {**fixed, **values})))

    return climb(_dials(system, hearing.bundle.manifest.scheme, hearing.items[0].source), measure)


def climb(dials: Mapping[str, Dial], measure: Callable[[Mapping[str, float]], float]) -> dict[str, float]:
    """One dial at a time. Scores are smoothed along it, since a lone peak on few posts is luck."""
    values = {name: dial.start for name, dial in dials.items()}
    for _ in range(ROUNDS):
        for name, dial in dials.items():
            scores = np.array([measure(values | {name: step}) for step in dial.steps])
            if len(scores) > len(SMOOTHING):
                scores = np.convolve(np.pad(scores, 2, "edge"), SMOOTHING / SMOOTHING.sum(), "valid")
            ties = np.array(dial.steps)[scores > scores.max() - 1e-9]
            values[name] = float(ties[np.abs(ties - dial.start).argmin()])
    return values
