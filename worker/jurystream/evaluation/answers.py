"""What a system answered, in the form that the scorers take."""

from collections.abc import Sequence

from jurystream.datasets.item import Item
from jurystream.messages import Verdict
from jurystream.questions import CATEGORIES, SEVERITIES, germs_flags, germs_spread, intentions
from jurystream.systems.ruling import Ruling, exist_spread
from jurystream.systems.uned import exist_labels


def nothing_there(item: Item) -> Ruling:
    """Every annotator says no: GerMS's baseline, and the row that a blank post gets in a submission."""
    if item.scheme == "germs":
        return Ruling(
            {**germs_flags(0, 1), "multi_maj": SEVERITIES[0]}, germs_spread([1.0, 0.0, 0.0, 0.0, 0.0])
        )
    why, kinds = [0.0] * len(intentions(item.source)), [0.0] * len(CATEGORIES)
    return Ruling(exist_labels(item.source, False, why, kinds, 0), exist_spread(item.source, 0.0, why, kinds))


def rulings_of(items: Sequence[Item], verdicts: Sequence[Verdict]) -> list[Ruling]:
    return [
        Ruling(verdict.labels, verdict.distribution.likely)
        if verdict.labels and verdict.distribution
        else nothing_there(item)
        for item, verdict in zip(items, verdicts, strict=True)
    ]
