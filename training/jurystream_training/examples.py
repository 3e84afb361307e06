"""Training examples, and the label-preserving changes made to them in each epoch."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from jurystream.datasets.disk_list import DiskList
from jurystream.model.text import model_input, prepare
from jurystream.schemes.item import Item, Target, Task, Vote
from jurystream_training.recipe import Fit, Recipe, Showings
from jurystream_training.sources.row import SLURS, WOMEN

CHARACTERS_PER_TOKEN = 4
FILLER_POST = 200  # characters, at most
FOREIGN_FILLER = 0.2


@dataclass(frozen=True)
class Example:
    text: str  # as the encoder reads it: one passage a line
    lang: str
    share: float
    targets: dict[str, Target]
    votes: list[Vote]
    showings: float = 1  # in one epoch
    own: range | None = None  # among filler: the passages that the votes are about


def encoder_text(item: Item, emoji_language: str | None = None) -> str:
    passages = prepare(item.post.text, item.post.format == "html").passages
    return model_input(passages, emoji_language or item.post.lang or "")


def showings(item: Item, text: str, sources: Mapping[str, Showings]) -> float:
    if not (often := sources.get(item.origin)):
        return 1
    if item.share:
        return often.sexist
    return often.women if WOMEN.search(text) or SLURS.search(text) else often.other


def examples_of(items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe) -> Iterator[Example]:
    """The rows that at least one of these stages learns from."""
    for item in items:
        targets = {name: target for name, task in tasks.items() if (target := task.target(item))}
        if targets and item.share is not None and (text := encoder_text(item, recipe.emoji_language)):
            yield Example(
                text,
                item.post.lang or "",
                item.share,
                targets,
                item.votes,
                showings(item, text, recipe.sources),
            )


def make_examples(items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe) -> Sequence[Example]:
    return DiskList(examples_of(items, tasks, recipe))


def _filler(examples: Sequence[Example], whole: bool) -> dict[str, list[str]]:
    """By language: what nobody called sexist. Out of its post, a line of counter-speech is not harmless."""
    posts, filler = defaultdict(list), {}
    for example in examples:
        if example.share == 0:
            posts[example.lang].append(example.text)
    for lang, texts in posts.items():
        short = [text for text in texts if whole and len(text) <= FILLER_POST]
        filler[lang] = short or [line for text in texts for line in text.split("\n")]
    return filler


def epoch_of(examples: Sequence[Example], fit: Fit, rng: random.Random) -> Iterator[Example]:
    examples = [each for each in examples for _ in range(int(each.showings + rng.random()))]
    filler = _filler(examples, fit.whole_filler)
    room = fit.window * CHARACTERS_PER_TOKEN
    for example in examples:
        if rng.random() < fit.typos:
            example = replace(example, text=_mistyped(example.text, rng))
        if example.lang in filler and len(example.text) < room / 3 and rng.random() < fit.filler:
            foreign = fit.whole_filler and rng.random() < FOREIGN_FILLER
            around = filler[rng.choice(sorted(filler)) if foreign else example.lang]
            example = _buried(example, around, rng.uniform(0.25, 0.85) * room, rng)
        yield example


def _buried(example: Example, harmless: Sequence[str], length: float, rng: random.Random) -> Example:
    filler: list[str] = []
    while (length := length - len(sentence := rng.choice(harmless))) > len(example.text):
        filler.append(sentence)
    at = rng.randint(0, len(filler))
    filler.insert(at, example.text)
    if rng.random() < 0.15:  # a run-on post, with no full stops to split it at
        run_on = prepare(" ".join(part.rstrip(".!?") for part in filler))
        return replace(example, text=model_input(run_on.passages, "") or example.text)
    first = sum(part.count("\n") + 1 for part in filler[:at])
    return replace(example, text="\n".join(filler), own=range(first, first + 1 + example.text.count("\n")))


def _mistyped(text: str, rng: random.Random) -> str:
    places = [at for at in range(2, len(text) - 2) if text[at - 2 : at + 2].isalpha()]
    if not places:
        return text
    at = rng.choice(places)
    pair = text[at : at + 2]
    return text[:at] + rng.choice([pair[1], pair[::-1], pair[0] + pair, "*" + pair[1]]) + text[at + 2 :]
