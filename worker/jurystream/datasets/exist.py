"""The EXIST lab's files of 2023, 2024 and 2025, and its rules for gold labels."""

from collections import Counter
from typing import Any

from jurystream.datasets.item import Item, Vote
from jurystream.datasets.rows import FileError
from jurystream.messages import Post, Source
from jurystream.questions import CATEGORIES, INTENTIONS, NO, YES, intentions

QUESTIONS = ["sexist", "intention", "categories"]
UNKNOWN = "UNKNOWN"


def task_number(source: str, question: str) -> int:
    return QUESTIONS.index(question) + (4 if source == "memes" else 1)


def answers(source: str, question: str) -> list[str]:
    return [NO, *{"sexist": [YES], "intention": intentions(source), "categories": CATEGORIES}[question]]


def is_held_out_meme(found: Item, every: int) -> bool:
    """The memes have no development set, so every so many of the training file's are kept for reporting."""
    return found.source == "memes" and found.post.id.isdecimal() and int(found.post.id) % every == 0


def is_row(row: dict[str, Any]) -> bool:
    return "id_exist" in row


def item(row: dict[str, Any]) -> Item:
    source: Source = "tweets" if "tweet" in row else "memes"
    fields = {"id": row["id_exist"], "text": row["tweet" if source == "tweets" else "text"]}
    fields |= {"lang": row["lang"], "annotators": row.get("annotators")}
    found = Item(Post.of(fields | {"panel_size": row.get("number_annotators") or 6}), source, "exist")
    for index, question in enumerate(QUESTIONS, 1):
        # 2025 numbers the tweets' tasks 1.1 to 1.3, and the memes' 2.1 to 2.3.
        names = f"labels_task{task_number(source, question)}", f"labels_task{1 + (source == 'memes')}_{index}"
        if votes := row.get(names[0]) or row.get(names[1]):
            _set_gold(found, question, [vote if isinstance(vote, list) else [vote] for vote in votes])
            if question == "sexist":
                found.votes = _votes(row, votes)
    return found


def _votes(row: dict[str, Any], labels: list[str]) -> list[Vote]:
    people = zip(row.get("gender_annotators", []), row.get("age_annotators", []), strict=True)
    cohorts = [f"{gender.lower()}{age[:2]}" for gender, age in people]
    blank = [None] * len(labels)
    votes = zip(labels, row.get("annotators") or blank, cohorts or blank, strict=True)
    return [Vote(*vote) for vote in votes if vote[0] != UNKNOWN]


def _set_gold(found: Item, question: str, votes: list[list[str]]) -> None:
    labels = answers(found.source, question)
    counts = Counter(NO if label == "-" else label for vote in votes for label in dict.fromkeys(vote))
    if not counts.keys() <= {*labels, UNKNOWN}:
        raise FileError(f"votes on {question} must be among {', '.join(labels)}")
    if known := len(votes) - counts[UNKNOWN]:
        found.soft[question] = {label: counts[label] / known for label in labels}
    if counts[NO] * 2 > len(votes):
        found.hard[question] = [NO] if question == "categories" else NO
    elif counts[NO] * 2 < len(votes):
        least = {"sexist": 0, "intention": 3, "categories": 2}[question]
        chosen = [label for label, n in counts.most_common() if label in labels[1:] and n >= least]
        if chosen:
            found.hard[question] = chosen if question == "categories" else chosen[0]


def add_gold(items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
    """Take one task's hard or soft labels from a gold file. Returns how many posts it covers."""
    values = {str(row["id"]): row.get("value") or row.get("soft_label") or row["hard_label"] for row in rows}
    used = {label for value in values.values() for label in ([value] if isinstance(value, str) else value)}
    question = "categories" if used & set(CATEGORIES) else "intention" if used & set(INTENTIONS) else "sexist"
    soft = isinstance(next(iter(values.values())), dict)
    covered = [items[key] for key in values.keys() & items.keys()]
    sources = {found.source for found in covered}
    for found in items.values():
        if not soft and found.source in sources:  # a post that the file leaves out has no hard gold
            found.hard.pop(question, None)
    for found in covered:
        value, labels = values[found.post.id], answers(found.source, question)
        if not used <= set(labels):
            raise FileError(f"gold labels on {question} must be among {', '.join(labels)}")
        if soft:
            found.soft[question] = {label: float(value.get(label, 0)) for label in labels}
        else:
            found.hard[question] = [value] if question == "categories" and isinstance(value, str) else value
    return len(covered)
