"""The EXIST lab's files of 2023, 2024 and 2025, and its rules for gold labels."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jurystream.errors import FileError
from jurystream.messages import Post, Source
from jurystream.schemes.exist.labels import CATEGORIES, INTENTIONS, QUESTIONS, choices, task_number
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import NO, YES, Answer

UNKNOWN = "UNKNOWN"
Pairs = Sequence[tuple[Item, Answer]]


def is_held_out_meme(found: Item, every: int) -> bool:
    """The memes have no development set, so every so many of the training file's are kept for reporting."""
    return found.source == "memes" and found.post.id.isdecimal() and int(found.post.id) % every == 0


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
    cohorts = [f"cohort_{gender.lower()}{age[:2]}" for gender, age in people]
    blank = [None] * len(labels)
    votes = zip(labels, row.get("annotators") or blank, cohorts or blank, strict=True)
    return [Vote(*vote) for vote in votes if vote[0] != UNKNOWN]


def _set_soft(found: Item, question: str, shares: dict[str, float]) -> None:
    found.soft[question] = shares
    if question == "sexist":
        found.share = shares[YES]


def _set_gold(found: Item, question: str, votes: list[list[str]]) -> None:
    labels = choices(found.source, question)
    counts = Counter(NO if label == "-" else label for vote in votes for label in dict.fromkeys(vote))
    if not counts.keys() <= {*labels, UNKNOWN}:
        raise FileError(f"votes on {question} must be among {', '.join(labels)}")
    if known := len(votes) - counts[UNKNOWN]:
        _set_soft(found, question, {label: counts[label] / known for label in labels})
    if counts[NO] * 2 > len(votes):
        found.hard[question] = [NO] if question == "categories" else NO
    elif counts[NO] * 2 < len(votes):
        least = {"sexist": 0, "intention": 3, "categories": 2}[question]
        chosen = [label for label, n in counts.most_common() if label in labels[1:] and n >= least]
        if chosen:
            found.hard[question] = chosen if question == "categories" else chosen[0]


def add_targets(items: dict[str, Item], rows: list[dict[str, Any]]) -> int:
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
        value, labels = values[found.post.id], choices(found.source, question)
        if not used <= set(labels):
            raise FileError(f"gold labels on {question} must be among {', '.join(labels)}")
        if soft:
            _set_soft(found, question, {label: float(value.get(label, 0)) for label in labels})
        else:
            found.hard[question] = [value] if question == "categories" and isinstance(value, str) else value
    return len(covered)


def hard_answer(answer: Answer, question: str) -> Any:
    if question == "sexist":
        return YES if answer.labels["sexist"] else NO
    return answer.labels[question] or ([NO] if question == "categories" else NO)


def tasks(items: Sequence[Item], answers: Sequence[Answer]) -> Iterator[tuple[str, str, bool, Pairs]]:
    for source in sorted({item.source for item in items}, reverse=True):
        pairs = [(item, answer) for item, answer in zip(items, answers, strict=True) if item.source == source]
        for question in QUESTIONS:
            for soft in (False, True):
                yield (
                    f"task{task_number(source, question)}_{'soft' if soft else 'hard'}",
                    question,
                    soft,
                    pairs,
                )


def write_submission(items: Sequence[Item], answers: Sequence[Answer], folder: Path) -> None:
    for task, question, soft, pairs in tasks(items, answers):
        run = [
            {
                "test_case": "EXIST2024",
                "id": item.post.id,
                "value": answer.likely[question] if soft else hard_answer(answer, question),
            }
            for item, answer in pairs
        ]
        (folder / f"{task}.json").write_text(json.dumps(run, indent=1) + "\n")
