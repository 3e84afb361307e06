"""The training and validation parts of a recipe's data."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from jurystream.datasets.exist import is_held_out_meme
from jurystream.datasets.item import Item
from jurystream.datasets.shelf import Shelf
from jurystream.model.text import prepare
from jurystream.moderation.language import language_code, language_of
from jurystream_training.examples import encoder_text
from jurystream_training.recipe import Recipe, TrainingError

MOST_HELD_OUT = 5000


def held_out(item: Item, share: float) -> bool:
    """By a hash of the text, so that a post and its copies stay on one side from run to run."""
    return int.from_bytes(hashlib.sha256(item.post.text.encode()).digest()[:4]) / 2**32 < share


def set_aside(items: Iterable[Item], share: float) -> tuple[Shelf[Item], list[Item]]:
    """The part to fit on, and the part held out. Only the second is in memory, so it has a limit."""
    everything = Shelf(item for item in items if encoder_text(item))
    share = min(share, MOST_HELD_OUT / max(len(everything), 1))
    return (
        Shelf(item for item in everything if not held_out(item, share)),
        [item for item in everything if held_out(item, share)],
    )


def _usable(items: Iterable[Item], recipe: Recipe) -> Iterator[Item]:
    """Those with votes, each with its language."""
    for item in items:
        if item.scheme != recipe.scheme:
            raise TrainingError(
                f"the recipe is for {recipe.scheme} votes, but the data has {item.scheme} rows"
            )
        every = recipe.held_out_memes
        if item.share is None or (every and is_held_out_meme(item, every)):
            continue
        passages = prepare(item.post.text).passages if not language_code(item.post.lang) else []
        lang = language_of(item.post.lang, passages, recipe.languages[0], recipe.languages)
        yield replace(item, post=item.post.model_copy(update={"lang": lang}))


def split(items: Sequence[Item], recipe: Recipe) -> tuple[Shelf[Item], list[Item]]:
    training, validation = set_aside(_usable(items, recipe), recipe.validation_share)
    for part, name in ((training, "training"), (validation, "validation")):
        if len({(item.share or 0) > 0.5 for item in part}) < 2:
            raise TrainingError(
                f"the {name} part ({len(part)} of {len(items)} posts) needs posts voted sexist and posts "
                "voted not sexist: give more data, and check --votes-column"
            )
    return training, validation
