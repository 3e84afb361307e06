"""Training examples, and the label-preserving changes made to them in each epoch."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jurystream.datasets.disk_list import DiskList
from jurystream.model.text import model_input, prepare
from jurystream.schemes.item import Item, Target, Task, Vote
from jurystream.schemes.scheme import VOTES
from jurystream_training.recipe import Fit, Recipe
from jurystream_training.sources.row import SLURS, WOMEN

TEMPLATES = Path(__file__).parent / "templates"
CHARACTERS_PER_TOKEN = 4
DEMEANING = 0.85  # the share of yes votes that a written put-down is taken to get
SENTENCE = 100  # characters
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


def showings(item: Item, text: str, recipe: Recipe) -> float:
    if not (often := recipe.sources.get(item.origin)):
        return 1
    return (
        often.sexist
        if item.share
        else often.women
        if WOMEN.search(text) or SLURS.search(text)
        else often.other
    )


def examples_of(items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe) -> Iterator[Example]:
    """The rows that at least one of these stages learns from."""
    for item in items:
        targets = {name: target for name, task in tasks.items() if (target := task.target(item))}
        if targets and item.share is not None and (text := encoder_text(item, recipe.emoji_language)):
            yield Example(
                text, item.post.lang or "", item.share, targets, item.votes, showings(item, text, recipe)
            )


def make_examples(items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe) -> Sequence[Example]:
    return DiskList(examples_of(items, tasks, recipe))


class Harmless:
    """Harmless sentences in one language: from posts that nobody called sexist, and from templates."""

    def __init__(self, lang: str, posts: list[Example], whole: bool) -> None:
        file = TEMPLATES / f"{lang}.toml"
        self.templates = tomllib.loads(file.read_text("utf-8")) if file.is_file() else None
        self.posts = posts
        self.sentences = [line for post in posts for line in post.text.split("\n")]
        if whole:  # out of its post, a sentence of counter-speech is not harmless
            self.templates = None
            self.sentences = [post.text for post in posts if len(post.text) <= FILLER_POST] or self.sentences

    def written(self, rng: random.Random, kind: str | None = None) -> str:
        """A template, often in a real post's company, so that its tidy style is no sign of its label."""
        assert self.templates
        kind = kind or rng.choices(["plain", "about", "one", "many"], [1, 3, 3, 2])[0]
        if kind in ("plain", "about"):
            lines = [rng.choice(self.templates[kind])]
        else:
            lines = [f"{rng.choice(self.templates[kind]['who'])} {rng.choice(self.templates[kind]['does'])}"]
        if rng.random() < 0.2:
            lines[0] = lines[0].lower()
        if rng.random() < 0.4:
            lines.insert(rng.randint(0, 1), rng.choice(self.sentences))
        return "\n".join(lines)

    def filler(self, rng: random.Random) -> str:
        return rng.choice(
            self.templates["plain"] if self.templates and rng.random() < 0.3 else self.sentences
        )

    def crop(self, text: str) -> str | None:
        """The only sentence of a short post that speaks of women."""
        lines = text.split("\n")
        if not self.templates or len(lines) > 4:
            return None
        about = [line for line in lines if re.search(self.templates["women"], line.lower())]
        return about[0] if len(about) == 1 and len(about[0]) <= SENTENCE else None


def _harmless(examples: Sequence[Example], fit: Fit) -> dict[str, Harmless]:
    unanimous = defaultdict(list)
    for example in examples:
        if example.share == 0:
            unanimous[example.lang].append(example)
    return {lang: Harmless(lang, posts, fit.whole_filler) for lang, posts in unanimous.items()}


def epoch_of(examples: Sequence[Example], fit: Fit, rng: random.Random) -> Iterator[Example]:
    examples = [each for each in examples for _ in range(int(each.showings + rng.random()))]
    harmless = _harmless(examples, fit)
    room = fit.window * CHARACTERS_PER_TOKEN
    for example in examples:
        source, shown = harmless.get(example.lang), [example]
        # Short sexist sentences are the counterweight to the templates, so they are cropped more often.
        if (
            source
            and (crop := source.crop(example.text))
            and rng.random() < fit.crops * (0.3 + 2 * example.share)
        ):
            shown.append(replace(example, text=crop))
        for each in shown:
            if rng.random() < fit.typos:
                each = replace(each, text=_mistyped(each.text, rng))
            if source and len(each.text) < room / 3 and rng.random() < fit.filler:
                foreign = fit.whole_filler and rng.random() < FOREIGN_FILLER
                around = harmless[rng.choice(sorted(harmless))] if foreign else source
                each = _buried(each, around, rng.uniform(0.25, 0.85) * room, rng)
            yield each
        if source and source.templates and rng.random() < fit.harmless:
            yield replace(rng.choice(source.posts), text=source.written(rng))
        if (
            fit.demeaning
            and source
            and "demeaning" in (source.templates or ())
            and rng.random() < fit.demeaning
        ):
            targets = {
                name: Target([1 - DEMEANING, DEMEANING]) for name in fit.stages if name.endswith(VOTES)
            }
            yield Example(source.written(rng, "demeaning"), example.lang, DEMEANING, targets, [])


def _buried(example: Example, harmless: Harmless, length: float, rng: random.Random) -> Example:
    filler: list[str] = []
    while (length := length - len(sentence := harmless.filler(rng))) > len(example.text):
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
