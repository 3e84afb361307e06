"""EXIST: each annotator says whether a tweet or meme is sexist, with what intention, and in which ways."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jurystream.messages import Source, Spread
from jurystream.schemes.exist import files, labels, panel
from jurystream.schemes.exist.targets import TASKS
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import Answer, Details, Head, Scheme


class Exist(Scheme):
    """`metrics` needs SciPy and scikit-learn, which a worker lacks, so it is imported where it is used."""

    name = "exist"
    tasks = TASKS
    details = ("intention", "categories")
    parameters = panel.Panel
    own_words = Head("intention", labels.intentions("tweets").index("DIRECT"))

    def own_name(self, name: str, source: Source) -> str:
        return labels.own_name(name, source)

    def expected(self, source: Source, shares: np.ndarray, details: Details) -> list[Spread]:
        columns = shares[:, 1], *(shares[:, 1:] * details[name] for name in self.details)
        return [labels.spread(source, *row) for row in zip(*(c.tolist() for c in columns), strict=True)]

    def decode(
        self, source: Source, panels: Sequence[np.ndarray], details: Details, parameters: panel.Panel
    ) -> list[Answer]:
        return panel.decode(source, panels, details, parameters)

    def read_row(self, row: dict[str, Any]) -> Item | None:
        return files.item(row) if "id_exist" in row else None

    def is_target(self, row: dict[str, Any]) -> bool:
        return bool(row.keys() & {"value", "soft_label", "hard_label"})

    def add_targets(self, items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
        return files.add_targets(items, rows)

    def unscored(self, item: Item) -> Answer:
        why, kinds = [0.0] * len(labels.intentions(item.source)), [0.0] * len(labels.CATEGORIES)
        none = labels.hard_labels(item.source, False, why, kinds, 0)
        return Answer(none, labels.spread(item.source, 0.0, why, kinds))

    def scores(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, float]:
        from jurystream.schemes.exist import metrics

        return metrics.normalised_icm(items, answers)

    def report(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, Any]:
        from jurystream.schemes.exist import metrics

        return metrics.score(items, answers)

    def headline(self, report: Mapping[str, Any], lang: str = "all") -> dict[str, tuple[float, float]]:
        rows = {}
        for task in (task for task in report if task.startswith("task") and lang in report[task]):
            measure, scores = "icm_soft_norm" if task.endswith("soft") else "icm_norm", report[task][lang]
            title = f"{task.replace('_', ' ')}, normalised ICM"
            rows[title] = scores[measure], scores["majority_baseline"][measure]
        return rows

    def write_submission(self, items: Sequence[Item], answers: Sequence[Answer], folder: Path) -> None:
        files.write_submission(items, answers, folder)
