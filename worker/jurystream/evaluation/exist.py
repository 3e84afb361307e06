"""EXIST's six tasks, hard and soft."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from jurystream.datasets.exist import QUESTIONS, answers, task_number
from jurystream.datasets.item import Item
from jurystream.evaluation.icm import cross_entropy, icm, icm_soft
from jurystream.questions import NO, YES
from jurystream.systems.ruling import Ruling

Pairs = Sequence[tuple[Item, Ruling]]


def hard_answer(ruling: Ruling, question: str) -> Any:
    if question == "sexist":
        return YES if ruling.labels["sexist"] else NO
    return ruling.labels[question] or ([NO] if question == "categories" else NO)


def marks(values: Sequence[Any], labels: list[str]) -> np.ndarray:
    return np.array(
        [[label in (v if isinstance(v, list) else [v]) for label in labels] for v in values], float
    )


def arrays(pairs: Pairs, question: str, soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """Gold and answers, post × label, for the posts that have a gold label. They share one source."""
    labels = answers(pairs[0][0].source, question)
    known = [(item, ruling) for item, ruling in pairs if question in (item.soft if soft else item.hard)]
    if soft:
        gold = np.array([[item.soft[question][label] for label in labels] for item, _ in known])
        return gold, np.array([[ruling.likely[question][label] for label in labels] for _, ruling in known])
    given = [hard_answer(ruling, question) for _, ruling in known]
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


def _tasks(items: Sequence[Item], rulings: Sequence[Ruling]) -> Iterator[tuple[str, str, bool, Pairs]]:
    for source in sorted({item.source for item in items}, reverse=True):
        pairs = [(item, ruling) for item, ruling in zip(items, rulings, strict=True) if item.source == source]
        for question in QUESTIONS:
            for soft in (False, True):
                yield (
                    f"task{task_number(source, question)}_{'soft' if soft else 'hard'}",
                    question,
                    soft,
                    pairs,
                )


def score(items: Sequence[Item], rulings: Sequence[Ruling]) -> dict[str, Any]:
    """By task, then `all` or a language. The baseline always gives the commonest gold label."""
    scores: dict[str, Any] = {}
    for task, question, soft, pairs in _tasks(items, rulings):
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


def write_submission(items: Sequence[Item], rulings: Sequence[Ruling], folder: Path) -> None:
    for task, question, soft, pairs in _tasks(items, rulings):
        run = [
            {
                "test_case": "EXIST2024",
                "id": item.post.id,
                "value": ruling.likely[question] if soft else hard_answer(ruling, question),
            }
            for item, ruling in pairs
        ]
        (folder / f"{task}.json").write_text(json.dumps(run, indent=1) + "\n")
