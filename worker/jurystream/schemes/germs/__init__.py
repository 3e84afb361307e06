"""GerMS-Detect: each annotator gives one of five severities."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jurystream.messages import Labels, Source, Spread
from jurystream.schemes.germs import files, labels, panel
from jurystream.schemes.germs.targets import TASKS
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import Answer, Details, Scheme

TITLES = {"subtask1": "subtask 1, macro F1", "subtask2": "subtask 2, distance (lower is better)"}


class Germs(Scheme):
    """`metrics` needs SciPy and scikit-learn, which a worker lacks, so it is imported where it is used."""

    name = "germs"
    tasks = TASKS
    parameters = panel.Panel

    def expected(self, source: Source, shares: np.ndarray, details: Details) -> list[Spread]:
        return [labels.spread(row) for row in shares.tolist()]

    def decode(
        self, source: Source, panels: Sequence[np.ndarray], details: Details, parameters: panel.Panel
    ) -> list[Answer]:
        return panel.decode(panels, parameters)

    def fit_parameters(self, items: Sequence[Item], panels: Sequence[np.ndarray]) -> dict[str, float]:
        from jurystream.schemes.germs import metrics

        shares = np.array([list(item.soft["dist_multi"].values()) for item in items])
        commonest = 1 + (shares == shares.max(1, keepdims=True)).sum(0)
        weights = {
            f"weight_{at}": max(0.01, round(x, 2)) for at, x in enumerate((commonest[0] / commonest).tolist())
        }
        return metrics.fit_agreement(items, panels) | weights

    def read_row(self, row: dict[str, Any]) -> Item | None:
        return files.item(row) if files.is_row(row) else None

    def is_target(self, row: dict[str, Any]) -> bool:
        return "bin_maj" in row

    def add_targets(self, items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
        return files.add_targets(items, rows)

    def unscored(self, item: Item) -> Answer:
        none: Labels = {**labels.flags(0, 1), "multi_maj": labels.SEVERITIES[0]}
        return Answer(none, labels.spread([1.0, 0.0, 0.0, 0.0, 0.0]))

    def scores(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, float]:
        from jurystream.schemes.germs import metrics

        return {task: found["score"] for task, found in metrics.score(items, answers).items()}

    def merit(self, scores: Mapping[str, float]) -> dict[str, float]:
        return {**scores, "subtask2": -scores["subtask2"]}

    def report(self, items: Sequence[Item], answers: Sequence[Answer]) -> dict[str, Any]:
        from jurystream.schemes.germs import metrics

        if not all(item.hard for item in items):
            return {}
        baseline = self.scores(items, [self.unscored(item) for item in items])
        intervals = metrics.intervals(items, answers)
        return {
            task: found | {"interval": intervals[task], "baseline": baseline[task]}
            for task, found in metrics.score(items, answers).items()
        }

    def headline(self, report: Mapping[str, Any], lang: str = "all") -> dict[str, tuple[float, float]]:
        return {
            title: (report[task]["score"], report[task]["baseline"])
            for task, title in TITLES.items()
            if task in report
        }

    def write_submission(self, items: Sequence[Item], answers: Sequence[Answer], folder: Path) -> None:
        files.write_submission(items, answers, folder)
