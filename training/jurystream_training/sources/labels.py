"""Our labels for the sources' texts. They are model-labelled, under the moderation policy."""

from functools import cache
from pathlib import Path

from jurystream_training.sources.row import key_of

FILE = Path(__file__).parents[1] / "labels.tsv"


@cache
def _table() -> tuple[list[str], dict[str, str]]:
    """A line has a text's key, and then a digit for each of the header's questions."""
    (_, header), *lines = (line.split("\t") for line in FILE.read_text("ascii").splitlines())
    return header.split(), {line[0]: line[1] for line in lines}


def labels_of(text: str) -> dict[str, float]:
    """For each question, the share of moderators who would say yes. Empty for a text with no labels."""
    questions, digits = _table()
    return {
        name: int(digit) / 9 for name, digit in zip(questions, digits.get(key_of(text), ""), strict=False)
    }
