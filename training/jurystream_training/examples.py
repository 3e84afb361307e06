"""Training examples, and the label-preserving changes made to them in each epoch."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from jurystream.corpus.item import Item, Vote
from jurystream.text import model_input, prepare
from jurystream_training.lessons import Lesson, Target
from jurystream_training.recipe import Fit

HARMLESS = Path(__file__).parent / "harmless"
CHARACTERS_PER_TOKEN = 4
SENTENCE = 100  # characters


@dataclass(frozen=True)
class Example:
    text: str  # as the encoder reads it: one passage a line
    lang: str
    share: float
    targets: dict[str, Target]
    votes: list[Vote]


def encoder_text(item: Item) -> str:
    passages = prepare(item.post.text, item.post.format == "html").passages
    return model_input(passages, item.post.lang or "")


def make_examples(items: list[Item], lessons: dict[str, Lesson]) -> list[Example]:
    """The rows that at least one of these stages learns from."""
    examples = []
    for item in items:
        targets = {name: target for name, lesson in lessons.items() if (target := lesson.target(item))}
        if targets and item.share is not None and (text := encoder_text(item)):
            examples.append(Example(text, item.post.lang or "", item.share, targets, item.votes))
    return examples


class Harmless:
    """Harmless sentences in one language: from posts that nobody called sexist, and from templates."""

    def __init__(self, lang: str, posts: list[Example]) -> None:
        file = HARMLESS / f"{lang}.toml"
        self.templates = tomllib.loads(file.read_text("utf-8")) if file.is_file() else None
        self.posts = posts
        self.sentences = [line for post in posts for line in post.text.split("\n")]

    def written(self, rng: random.Random) -> str:
        if not self.templates:
            return rng.choice(self.sentences)
        kind = rng.choices(["plain", "about", "one", "many"], [3, 2, 3, 2])[0]
        if kind in ("plain", "about"):
            return rng.choice(self.templates[kind])
        return f"{rng.choice(self.templates[kind]['who'])} {rng.choice(self.templates[kind]['does'])}"

    def filler(self, rng: random.Random) -> str:
        return self.written(rng) if rng.random() < 0.4 else rng.choice(self.sentences)


def _harmless(examples: list[Example]) -> dict[str, Harmless]:
    unanimous = defaultdict(list)
    for example in examples:
        if example.share == 0:
            unanimous[example.lang].append(example)
    return {lang: Harmless(lang, posts) for lang, posts in unanimous.items()}


def sentences_of(examples: list[Example], count: int, rng: random.Random) -> list[Example]:
    """Single sentences, sexist or not, all written in the same few styles.

    The harmless templates are short and tidy, and real sexist posts seldom are. Left at that, a model
    takes any short sentence with a full stop for harmless.
    """
    harmless = _harmless(examples)
    real = []
    for example in examples:
        lines, source = example.text.split("\n"), harmless.get(example.lang)
        if 1 < len(lines) <= 4 and source and source.templates:
            lines = [line for line in lines if re.search(source.templates["women"], line.lower())]
        if len(lines) == 1 and len(lines[0]) <= SENTENCE:
            real.append(replace(example, text=lines[0]))
    real = real or examples
    # The shortest and the sexist ones count more: they are the counterweight.
    weights = [(1 + 2 * example.share) * (2 if len(example.text) <= SENTENCE / 2 else 1) for example in real]
    sentences = []
    for example in rng.choices(real, weights, k=count):
        source, tidy = harmless.get(example.lang), 0.7
        if source and source.templates and rng.random() < 0.06:
            example, tidy = replace(rng.choice(source.posts), text=source.written(rng)), 0.4
        words = example.text.strip(' .!"“”„') or example.text
        ending = "" if words.endswith("?") else "." if rng.random() < tidy else rng.choice(["", "!"])
        sentences.append(replace(example, text=words[0].upper() + words[1:] + ending))
    return sentences


def epoch_of(examples: list[Example], fit: Fit, rng: random.Random) -> Iterator[Example]:
    harmless = _harmless(examples)
    room = fit.window * CHARACTERS_PER_TOKEN
    for example in examples:
        text, source = example.text, harmless.get(example.lang)
        if rng.random() < fit.typos:
            text = _mistyped(text, rng)
        if source and len(text) < room / 3 and rng.random() < fit.filler:
            text = _buried(text, source, rng.uniform(0.3, 1) * room, rng)
        yield replace(example, text=text)
        if source and source.templates and rng.random() < fit.harmless:
            yield replace(rng.choice(source.posts), text=source.written(rng))


def _buried(text: str, harmless: Harmless, length: float, rng: random.Random) -> str:
    filler: list[str] = []
    while (length := length - len(sentence := harmless.filler(rng))) > len(text):
        filler.append(sentence)
    filler.insert(rng.randint(0, len(filler)), text)
    if rng.random() < 0.15:  # a run-on post, with no full stops to split it at
        return model_input(prepare(" ".join(part.rstrip(".!?") for part in filler)).passages, "")
    return "\n".join(filler)


def _mistyped(text: str, rng: random.Random) -> str:
    places = [at for at in range(2, len(text) - 2) if text[at - 2 : at + 2].isalpha()]
    if not places:
        return text
    at = rng.choice(places)
    pair = text[at : at + 2]
    return text[:at] + rng.choice([pair[1], pair[::-1], pair[0] + pair, "*" + pair[1]]) + text[at + 2 :]
