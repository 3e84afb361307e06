"""GerMS-Detect's files, and its rules for gold labels."""

import re
from collections import Counter
from typing import Any

from jurystream.datasets.item import Item, Vote
from jurystream.datasets.rows import FileError
from jurystream.messages import Post
from jurystream.questions import GERMS_FLAGS, SEVERITIES, germs_flags, germs_spread


def is_row(row: dict[str, Any]) -> bool:
    if row.keys() == {"id", "text", "annotators"} and isinstance(panel := row["annotators"], list):
        return bool(panel) and all(re.fullmatch(r"A\d{3}", str(name)) for name in panel)
    votes = row.get("annotations")
    return (
        isinstance(votes, list) and all(isinstance(v, dict) and "label" in v for v in votes) and bool(votes)
    )


def item(row: dict[str, Any]) -> Item:
    votes = [Vote(vote["label"], vote["user"]) for vote in row.get("annotations", [])]
    panel = [vote.annotator for vote in votes] or row["annotators"]
    post = Post.of({"id": row["id"], "text": row["text"], "lang": "de", "annotators": panel})
    found = Item(post, "forum", "germs", votes)
    if votes:
        _set_gold(found, [vote.label for vote in votes])
    return found


def _set_gold(found: Item, labels: list[str]) -> None:
    """A hard label is the list of answers that count. A wrong one is scored against the first."""
    if not labels or not set(labels) <= set(SEVERITIES):
        raise FileError(f"votes must be among {', '.join(SEVERITIES)}")
    counts = Counter(labels)
    sexist = len(labels) - counts[SEVERITIES[0]]
    found.hard = {name: [value] for name, value in germs_flags(sexist, len(labels)).items()}
    if sexist * 2 == len(labels):
        found.hard["bin_maj"] = [False, True]
    ranked = counts.most_common()
    tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
    found.hard["multi_maj"] = [label for label, _ in ranked] if tied else [ranked[0][0]]
    found.soft = germs_spread([counts[label] / len(labels) for label in SEVERITIES])


def add_target(found: Item, row: dict[str, Any]) -> None:
    _set_gold(found, row["labels"])
    for name in [*GERMS_FLAGS, "multi_maj"]:
        answers = row[name] if isinstance(row[name], list) else [row[name]]
        found.hard[name] = answers if name == "multi_maj" else [bool(int(answer)) for answer in answers]
