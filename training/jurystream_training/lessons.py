"""What each stage learns, and from which rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from jurystream.datasets.item import Item
from jurystream.model.bundle import Scheme
from jurystream.questions import CATEGORIES, COHORTS, NO, SEVERITIES, YES, intentions

AGREED = 5 / 6 - 1e-6
TWEET_IN_MEME_STAGE = 0.25


class Target(NamedTuple):
    shares: list[float]
    weight: float = 1.0


@dataclass(frozen=True)
class Lesson:
    labels: list[str]
    target: Callable[[Item], Target | None]  # None: the stage does not learn from this row
    multi_label: bool = False
    single_votes: bool = False  # learn from each annotator's vote, not from their shares


def _only(lesson: Lesson, keep: Callable[[Item], bool]) -> Lesson:
    return replace(lesson, target=lambda item: lesson.target(item) if keep(item) else None)


def _soft(question: str, labels: list[str], multi_label: bool = False) -> Lesson:
    """Vote shares. Without NO among the labels, shares of the YES votes, weighted by their number."""

    def target(item: Item) -> Target | None:
        if not (soft := item.soft.get(question)):
            return None
        shares = [soft.get(label, 0.0) for label in labels]
        total = (1 if NO in labels else 1 - soft[NO]) if multi_label else sum(shares)
        return Target([min(1, share / total) for share in shares], total) if total > 1e-3 else None

    return Lesson(labels, target, multi_label)


def _flag(name: str) -> Lesson:
    return Lesson(["0", "1"], lambda item: Target([0, 1] if all(item.hard[name]) else [1, 0]))


def _most_frequent(item: Item) -> Target:
    shares = list(item.soft["dist_multi"].values())
    return Target([(share == max(shares)) / shares.count(max(shares)) for share in shares])


def _germs() -> dict[str, Lesson]:
    multi_maj = Lesson(SEVERITIES, _most_frequent)
    return {
        "votes": replace(_soft("dist_multi", SEVERITIES), single_votes=True),
        "screen": _soft("dist_multi", SEVERITIES),
        "m1": _flag("bin_one"),
        "m2": _flag("bin_maj"),
        "m3": _flag("bin_all"),
        "m4": _only(multi_maj, lambda item: all(item.hard["bin_maj"])),
        "m5": multi_maj,
        "m6": _only(_flag("disagree_bin"), lambda item: not all(item.hard["bin_all"])),
    }


def _cohort(name: str) -> Lesson:
    def target(item: Item) -> Target | None:
        votes = [vote.label == YES for vote in item.votes if vote.cohort == name]
        return Target([1 - sum(votes) / len(votes), sum(votes) / len(votes)]) if votes else None

    return Lesson([NO, YES], target)


def _exist_source(source: str) -> dict[str, Lesson]:
    sexist = _soft("sexist", [NO, YES])
    settled_below = 1 - AGREED if source == "memes" else -1
    lessons = {
        "votes": replace(sexist, single_votes=True),
        "sexist": sexist,
        "clear_yes": sexist,
        "rest": sexist,
        "rest_unsettled": _only(sexist, lambda item: settled_below < (item.share or 0) < AGREED),
        "extremes": sexist,
        "intention_or_no": _soft("intention", [NO, *intentions(source)]),
        "intention": _soft("intention", intentions(source)),
        "categories_or_no": _soft("categories", [NO, *CATEGORIES], multi_label=True),
        "categories": _soft("categories", CATEGORIES, multi_label=True),
    }
    if source == "memes":
        lessons["clear_no"] = sexist
        lessons["clear_yes_unsettled"] = _only(sexist, lambda item: (item.share or 0) > settled_below)
    return lessons


def _also_from_tweets(lesson: Lesson) -> Lesson:
    def target(item: Item) -> Target | None:
        found = lesson.target(item)
        if found is None or item.source == "memes":
            return found
        return Target(found.shares, found.weight * TWEET_IN_MEME_STAGE)

    return replace(lesson, target=target)


def _exist() -> dict[str, Lesson]:
    """A stage named x_unsettled is x fitted only on the rows that the gates before it would pass on."""
    tweets = _exist_source("tweets")
    for name in COHORTS:
        tweets[f"cohort_{name}"] = _cohort(name)
        tweets[f"cohort_{name}_unsettled"] = _only(
            _cohort(name), lambda item: 1 - AGREED < (item.share or 0) < AGREED
        )
    return {name: _only(lesson, lambda item: item.source != "memes") for name, lesson in tweets.items()} | {
        f"meme_{name}": _also_from_tweets(lesson) for name, lesson in _exist_source("memes").items()
    }


LESSONS: dict[Scheme, dict[str, Lesson]] = {
    "germs": _germs(),
    "exist": _exist(),
    "binary": {
        "votes": replace(_soft("sexist", [NO, YES]), single_votes=True),
        "screen": _soft("sexist", [NO, YES]),
    },
}
