"""EXIST's six tasks, hard and soft."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from jurystream.schemes.exist.files import Pairs, hard_answer, tasks
from jurystream.schemes.exist.icm import cross_entropy, icm, icm_soft
from jurystream.schemes.exist.labels import choices
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import Answer


def marks(values: Sequence[Any], labels: list[str]) -> np.ndarray:
    return np.array(
        [[label in (v if isinstance(v, list) else [v]) for label in labels] for v in values], float
    )


def arrays(pairs: Pairs, question: str, soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """Gold and answers, post × label, for the posts that have a gold label. They share one source."""
    labels = choices(pairs[0][0].source, question)
    known = [(item, answer) for item, answer in pairs if question in (item.soft if soft else item.hard)]
    if soft:
        gold = np.array([[item.soft[question][label] for label in labels] for item, _ in known])
        return gold, np.array([[answer.likely[question][label] for label in labels] for _, answer in known])
    given = [hard_answer(answer, question) for _, answer in known]
    return marks([item.hard[question] for item, _ in known], labels), marks(given, labels)


def measures(gold: np.ndarray, given: np.ndarray, question: str, soft: bool) -> dict[str, float]:
    if soft:
        found = dict(zip(["icm_soft", "icm_soft_norm"], icm_soft(gold, given), strict=True))
        return found if question == "categories" else found | {"cross_entropy": cross_entropy(gold, given)}
    f1 = f1_score(gold, given, average=None, zero_division=0)
    found = dict(zip(["icm", "icm_norm"], icm(gold, given), strict=True)) | {
        "f1": float(f1[gold.any(0)].mean())
    }
    return found | {"f1_yes": float(f1[1])} if question == "sexist" else found


def score(items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, Any]:
    """By task, then `all` or a language. The baseline always gives the commonest gold label."""
    scores: dict[str, Any] = {}
    for task, question, soft, pairs in tasks(items, answers):
        for lang in ["all", *sorted({str(item.post.lang) for item, _ in pairs})]:
            gold, given = arrays(
                [pair for pair in pairs if lang in ("all", pair[0].post.lang)], question, soft
            )
            if len(gold):
                majority = np.tile(np.eye(gold.shape[1])[gold.sum(0).argmax()], (len(gold), 1))
                scores.setdefault(task, {})[lang] = {
                    "posts": len(gold),
                    **measures(gold, given, question, soft),
                    "majority_baseline": measures(gold, majority, question, soft),
                }
    return scores


def normalised_icm(items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, float]:
    scores = {}
    for task, question, soft, pairs in tasks(items, answers):
        gold, given = arrays(pairs, question, soft)
        if len(gold):
            scores[task] = (icm_soft if soft else icm)(gold, given)[1]
    return scores
