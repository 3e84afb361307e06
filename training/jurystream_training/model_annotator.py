"""A language model's votes on a shared task's posts. Its digits are model-labelled."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from jurystream.messages import Spread
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item, Vote
from jurystream.schemes.scheme import VOTES
from jurystream_training.recipe import TrainingError
from jurystream_training.sources.row import key_of

FOLDER = Path(__file__).parent / "task_labels"  # by scheme: the digits, and the brief that explains them
ALIKE = 30  # posts at least, whose panels say what some digits mean
Digits = dict[str, list[int]]


def digits_of(scheme: str) -> Digits:
    """By a text's key: a digit for each of the brief's letters."""
    lines = (line.split("\t") for line in (FOLDER / f"{scheme}.tsv").read_text("ascii").splitlines())
    given = {key: {code[0]: int(code[1]) for code in codes.split() if code != "-"} for key, codes in lines}
    letters = sorted({letter for each in given.values() for letter in each})
    return {key: [each.get(letter, 0) for letter in letters] for key, each in given.items()}


def with_model_votes(items: Sequence[Item], scheme: str, votes: int) -> Iterator[Item]:
    """The model's scale is not the panels', so it votes as panels did on the posts that it graded alike.

    A source's row has no panel. It gets the model's shares alone, and is left out if it has none.
    """
    digits, rng = digits_of(scheme), random.Random(0)
    expected = _expected(items, scheme, digits)
    _count_sources(items, digits, expected)
    for at, item in enumerate(items):
        if not (model := expected.get(at)):
            yield from [] if item.origin else [item]
            continue
        task = SCHEMES[scheme].tasks[SCHEMES[scheme].own_name(VOTES, item.source)]
        target = task.target(replace(item, soft=model))
        assert target
        if item.origin:
            yield replace(item, soft=model, share=1 - target.shares[0])
            continue
        places = (np.arange(votes) + rng.random()) / votes
        cast = [Vote(task.labels[x]) for x in np.searchsorted(np.cumsum(target.shares)[:-1], places)]
        say = votes / (votes + (len(item.votes) or item.post.panel))
        soft = {
            question: {label: x + say * (model[question][label] - x) for label, x in shares.items()}
            for question, shares in item.soft.items()
        }
        share = (item.share or 0) + say * (1 - target.shares[0] - (item.share or 0))
        yield replace(item, votes=item.votes and [*item.votes, *cast], soft=soft, share=share)


def _count_sources(items: Sequence[Item], digits: Digits, expected: dict[int, Spread]) -> None:
    rows = defaultdict(list)
    for at, item in enumerate(items):
        if item.origin:
            rows[item.origin].append((key_of(item.post.text) in digits, at in expected))
    for source, marks in sorted(rows.items()):
        graded, used = np.sum(marks, 0)
        if not graded:
            raise TrainingError(f"the model has graded no row of {source}")
        print(f"{source}: the model has graded {graded} of {len(marks)} rows", file=sys.stderr)
        if used < graded:
            print(
                f"{source}: {graded - used} of those are left out. The model has graded none of the given "
                "posts in their language, so no panel says what its digits mean",
                file=sys.stderr,
            )


def _expected(items: Sequence[Item], scheme: str, digits: Digits) -> dict[int, Spread]:
    """By the place of each post that has digits: the questions that panels answered in its language."""
    expected = defaultdict[int, Spread](dict)
    graded, voted, asked = defaultdict(list), defaultdict(list), set()
    for at, item in enumerate(items):
        if given := digits.get(key_of(item.post.text)):
            graded[stage := SCHEMES[scheme].own_name(VOTES, item.source)].append((at, item.post.lang, given))
            for question, shares in item.soft.items():
                voted[stage, question, tuple(shares)].append((given, list(shares.values())))
                asked.add((stage, question, item.post.lang))
    for (stage, question, labels), rows in voted.items():
        forest = RandomForestRegressor(min_samples_leaf=ALIKE, random_state=0).fit(*zip(*rows, strict=True))
        posts = {at: given for at, lang, given in graded[stage] if (stage, question, lang) in asked}
        for at, row in zip(posts, forest.predict(list(posts.values())).round(4).tolist(), strict=True):
            expected[at][question] = dict(zip(labels, row, strict=True))
    return expected
