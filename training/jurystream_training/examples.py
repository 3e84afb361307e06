"""Training examples, and the label-preserving changes made to them in each epoch."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from jurystream.datasets.disk_list import DiskList
from jurystream.model.text import model_input, prepare
from jurystream.schemes.binary import KINDS, SUBJECT, THREAT, TOXICITY, further_questions, share_for
from jurystream.schemes.item import Item, Target, Task, Vote
from jurystream_training.names import with_a_name
from jurystream_training.recipe import Fit, Recipe, Showings
from jurystream_training.sources.row import WOMEN
from jurystream_training.sources.written import WRITTEN

CHARACTERS_PER_TOKEN = 4
FILLER_POST = 200  # characters, at most
FOREIGN_FILLER = 0.2
OFFENDS = 0.25  # the share of yes votes from which a row is shown as an abusive one
HARMLESS = 0.03  # and up to which it can be filler


@dataclass(frozen=True)
class Example:
    text: str  # as the encoder reads it: one passage a line
    lang: str
    share: float  # of yes votes, on the question that has the most
    targets: dict[str, Target]
    votes: list[Vote]
    showings: float = 1  # in one epoch
    harmless: bool = False  # on every question, so that it can be filler
    own: range | None = None  # among filler: the passages that the votes are about


def encoder_text(item: Item, emoji_language: str | None = None) -> str:
    passages = prepare(item.post.text, item.post.format == "html").passages
    return model_input(passages, emoji_language or item.post.lang or "")


def showings(item: Item, sources: Mapping[str, Showings]) -> float:
    if not (often := sources.get(item.origin)):
        return 1
    subject = share_for(item, SUBJECT)
    classes = [
        (often.sexist_threat, item.soft.get(KINDS, {}).get(THREAT)),
        (often.sexist, item.share),
        (often.threat, share_for(item, THREAT)),
        (often.women, bool(WOMEN.search(item.post.text)) if subject is None else subject),
        (often.toxic, share_for(item, TOXICITY)),
    ]
    return next(
        (times for times, share in classes if times is not None and (share or 0) >= OFFENDS), often.other
    )


def _weighed(target: Target, item: Item) -> Target:
    """By the root, or a few sampled posts would steer the encoder. Calibration takes the whole weight."""
    return target if item.weight == 1 else target._replace(weight=target.weight * item.weight**0.5)


def examples_of(
    items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe, fit: Fit
) -> Iterator[Example]:
    """The rows that at least one of these stages learns from."""
    questions = further_questions(name for name, task in tasks.items() if task.anywhere)
    for item in items:
        targets = {
            name: _weighed(target, item) for name, task in tasks.items() if (target := task.target(item))
        }
        shares = [item.share, *(share_for(item, question) for question in questions)]
        known = [share for share in shares if share is not None]
        if targets and known and (text := encoder_text(item, recipe.emoji_language)):
            times = max(showings(item, recipe.sources), fit.least_showings * (item.origin not in WRITTEN))
            harmless = len(known) == len(shares) and max(known) <= HARMLESS
            yield Example(text, item.post.lang or "", max(known), targets, item.votes, times, harmless)


def make_examples(
    items: Iterable[Item], tasks: Mapping[str, Task], recipe: Recipe, fit: Fit
) -> Sequence[Example]:
    return DiskList(examples_of(items, tasks, recipe, fit))


def _filler(examples: Sequence[Example], whole: bool) -> dict[str, list[str]]:
    """By language: what nobody objected to. Out of its post, a line of counter-speech is not harmless."""
    posts, filler = defaultdict(list), {}
    for example in examples:
        if example.harmless:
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
        if fit.names and rng.random() < fit.names:
            example = replace(example, text=with_a_name(example.text, example.lang, rng))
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
