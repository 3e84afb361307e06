"""A recipe's data, in its parts."""

import hashlib
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jurystream.datasets.disk_list import DiskList
from jurystream.model.text import prepare
from jurystream.moderation.language import language_code, language_of
from jurystream.schemes.binary import TOXICITY, answering, share_for
from jurystream.schemes.exist.files import is_held_out_meme
from jurystream.schemes.item import Item
from jurystream_training.examples import encoder_text, showings
from jurystream_training.model_labels import joined, with_targets
from jurystream_training.recipe import Recipe, TrainingError
from jurystream_training.sources import ORDINARY, read_sources

MOST_HELD_OUT = 5000
MOST_ORDINARY = 1500  # held-out rows with no votes, from one source in one language
UNLABELLED_HELD_OUT = 0.25  # flagged posts are rare among them


@dataclass
class Parts:
    training: DiskList[Item]
    validation: list[Item]
    unlabelled: DiskList[Item]  # for a pupil to learn the other encoders' scores on
    unlabelled_held_out: list[Item]
    test: list[Item] = field(default_factory=list)  # never read by training


def held_out(item: Item, share: float) -> bool:
    return _place(item) < share


def fold_of(item: Item, folds: int) -> int:
    return int(_place(item) * folds)


def _place(item: Item) -> float:
    """By a hash of the text, so that a post and its copies stay on one side from run to run."""
    return int.from_bytes(hashlib.sha256(item.post.text.encode()).digest()[:4]) / 2**32


def set_aside(items: Iterable[Item], share: float) -> tuple[DiskList[Item], list[Item]]:
    """The part to fit on, and the part held out. Only the second is in memory, so it has a limit."""
    everything = DiskList(item for item in items if encoder_text(item))
    share = min(share, MOST_HELD_OUT / max(len(everything), 1))
    return (
        DiskList(item for item in everything if not held_out(item, share)),
        [item for item in everything if held_out(item, share)],
    )


def _usable(items: Sequence[Item], recipe: Recipe) -> Iterator[Item]:
    """Those with votes or model labels, each with its language."""
    for item in joined(items):
        if item.scheme != recipe.scheme:
            raise TrainingError(
                f"the recipe is for {recipe.scheme} votes, but the data has {item.scheme} rows"
            )
        every = recipe.held_out_memes
        if (item.share is None and not item.model_labels) or (every and is_held_out_meme(item, every)):
            continue
        yield with_targets(answering(recipe.question, _with_language(item, recipe)))


def _with_language(item: Item, recipe: Recipe) -> Item:
    passages = prepare(item.post.text).passages if not language_code(item.post.lang) else []
    lang = language_of(item.post.lang, passages, recipe.languages[0], recipe.languages)
    return replace(item, post=item.post.model_copy(update={"lang": lang}))


def split(
    recipe: Recipe, items: Sequence[Item], unlabelled: Iterable[Item] = (), folders: Sequence[Path] = ()
) -> Parts:
    """Where there are items, only they validate. The recipe's sources are then mixed into training."""
    posts = (_with_language(item, recipe) for item in unlabelled)
    parts = Parts(
        *set_aside(_usable(items, recipe), recipe.validation_share),
        *set_aside((item for item in posts if item.post.lang in recipe.languages), UNLABELLED_HELD_OUT),
    )
    if items:
        _check_both_labels(parts, len(items), recipe.question)
    rng, ordinary = random.Random(0), defaultdict(list)
    for part, item in read_sources(list(recipe.sources | recipe.unlabelled), folders):
        voted = item.share is not None and item.origin in recipe.sources
        if recipe.model_votes and item.origin in recipe.sources:  # its own labels are for another scheme
            if part == "training" and item.post.lang in recipe.languages:
                parts.training.put(Item(item.post, item.source, recipe.scheme, origin=item.origin))
        elif part == "test":
            parts.test += [item] * (item.origin in recipe.sources)
        elif voted and part == "training":
            parts.training.put(item)
        elif voted:
            parts.validation += [item] * (not items and bool(encoder_text(item)))
        elif item.post.lang in recipe.languages and encoder_text(item):
            # The source's labels are for another scheme, or on too few questions.
            post = Item(item.post, item.source, recipe.scheme, origin=item.origin)
            if part == "training":
                if item.origin in recipe.unlabelled and rng.random() < showings(item, recipe.unlabelled):
                    parts.unlabelled.put(post)
            elif ORDINARY in item.post.meta and (not items or item.origin in recipe.unlabelled):
                ordinary[item.origin, item.post.lang].append(post)
    # Those that are kept stand for the rest, or the rows that were picked for labelling would count too much.
    for alike in ordinary.values():
        weight = max(1, len(alike) / MOST_ORDINARY)
        parts.unlabelled_held_out += [replace(post, weight=weight) for post in alike[:MOST_ORDINARY]]
    if not items:
        _check_both_labels(parts, len(parts.training) + len(parts.validation), recipe.question)
    return parts


def _check_both_labels(parts: Parts, total: int, question: str) -> None:
    for part, name in ((parts.training, "training"), (parts.validation, "validation")):
        if len({(share_for(item, question) or 0) > 0.5 for item in part}) < 2:
            raise TrainingError(
                f"the {name} part ({len(part)} of {total} posts) needs posts voted yes and posts "
                "voted no: give more data, and check --votes-column"
            )


def write_tests(items: Iterable[Item], folder: Path) -> None:
    """The sources' test rows, as files for `replay`."""
    files = defaultdict(list)
    for item in items:
        row = item.post.model_dump(include={"id", "text", "lang"})
        if ORDINARY in item.post.meta:
            files[f"{ORDINARY}-{item.post.lang}"].append(row)
        elif item.share is not None:
            files[item.origin].append(row | {"sexist": item.share > 0.5})
        if (toxic := share_for(item, TOXICITY)) not in (None, 0.5):
            files[f"{item.origin}-{TOXICITY}"].append(row | {"vote": (toxic or 0) > 0.5})
    for name, rows in files.items():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
