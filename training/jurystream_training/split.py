"""The training and validation parts of a recipe's data."""

import hashlib
from dataclasses import replace

from jurystream.corpus.exist import is_held_out_meme
from jurystream.corpus.item import Item
from jurystream.language import language_code, language_of
from jurystream.text import prepare
from jurystream_training.recipe import Recipe, TrainingError


def held_out(item: Item, share: float) -> bool:
    """By a hash of the text, so that a post and its copies stay on one side from run to run."""
    return int.from_bytes(hashlib.sha256(item.post.text.encode()).digest()[:4]) / 2**32 < share


def split(items: list[Item], recipe: Recipe) -> tuple[list[Item], list[Item]]:
    if other := {item.scheme for item in items} - {recipe.scheme}:
        raise TrainingError(f"the recipe is for {recipe.scheme} votes, but the data has {min(other)} rows")
    training: list[Item] = []
    validation: list[Item] = []
    for item in items:
        every = recipe.held_out_memes
        if item.share is None or (every and is_held_out_meme(item, every)):
            continue
        passages = prepare(item.post.text).passages if not language_code(item.post.lang) else []
        lang = language_of(item.post.lang, passages, recipe.languages[0], recipe.languages)
        item = replace(item, post=item.post.model_copy(update={"lang": lang}))
        (validation if held_out(item, recipe.validation_share) else training).append(item)
    for part, name in ((training, "training"), (validation, "validation")):
        if len({(item.share or 0) > 0.5 for item in part}) < 2:
            raise TrainingError(
                f"the {name} part ({len(part)} of {len(items)} posts) needs posts voted sexist and posts "
                "voted not sexist: give more data, and check --votes-column"
            )
    return training, validation
