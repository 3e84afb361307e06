"""GerMS-Detect's files, and its rules for gold labels."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jurystream.errors import FileError
from jurystream.messages import Post
from jurystream.schemes.germs.labels import FLAGS, SEVERITIES, flags, spread
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import Answer

LABELS = ["bin_maj", "bin_one", "bin_all", "multi_maj", "disagree_bin"]
DISTRIBUTIONS = {"dist_bin": 2, "dist_multi": 5}


def is_row(row: dict[str, Any]) -> bool:
    if row.keys() == {"id", "text", "annotators"} and isinstance(panel := row["annotators"], list):
        return bool(panel) and all(re.fullmatch(r"A\d{3}", str(name)) for name in panel)
    votes = row.get("annotations")  # other tools use that name too, so the labels must be GerMS's
    return isinstance(votes, list) and any(
        isinstance(v, dict) and v.get("label") in SEVERITIES for v in votes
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
    found.hard = {name: [value] for name, value in flags(sexist, len(labels)).items()}
    if sexist * 2 == len(labels):
        found.hard["bin_maj"] = [False, True]
    ranked = counts.most_common()
    tied = len(ranked) > 1 and ranked[0][1] == ranked[1][1]
    found.hard["multi_maj"] = [label for label, _ in ranked] if tied else [ranked[0][0]]
    found.soft = spread([counts[label] / len(labels) for label in SEVERITIES])
    found.share = found.soft["dist_bin"]["1"]


def add_targets(items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
    targets = {str(row["id"]): row for row in rows}
    if missing := items.keys() - targets.keys():
        raise FileError(f"no target for {len(missing)} of the posts, such as {min(missing)}")
    for key, found in items.items():
        found.scheme = "germs"
        found.post = found.post.model_copy(update={"lang": "de"})
        _add_target(found, targets[key])
    return len(items)


def _add_target(found: Item, row: dict[str, Any]) -> None:
    _set_gold(found, row["labels"])
    for name in [*FLAGS, "multi_maj"]:
        answers = row[name] if isinstance(row[name], list) else [row[name]]
        found.hard[name] = answers if name == "multi_maj" else [bool(int(answer)) for answer in answers]


def write_submission(items: Sequence[Item], answers: Sequence[Answer], folder: Path) -> None:
    columns = [f"{name}_{index}" for name, size in DISTRIBUTIONS.items() for index in range(size)]
    hard, soft = [["id", *LABELS]], [["id", *columns]]
    for item, answer in zip(items, answers, strict=True):
        # No published id starts like a formula. One that does must not run as one in a spreadsheet.
        key = f"'{item.post.id}" if item.post.id.lstrip()[:1] in tuple("=+-@") else item.post.id
        labels = [answer.labels[name] for name in LABELS]
        hard.append([key, *(str(int(label) if isinstance(label, bool) else label) for label in labels)])
        soft.append([key, *(str(share) for name in DISTRIBUTIONS for share in answer.likely[name].values())])
    for name, rows in (("st1", hard), ("st2", soft)):
        (folder / name).mkdir(exist_ok=True)  # the official scorer takes a folder with one TSV file
        for path in (folder / f"{name}.tsv", folder / name / f"{name}.tsv"):
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
