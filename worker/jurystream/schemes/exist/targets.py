"""What each stage of an EXIST bundle learns.

A stage named x_unsettled is x, fitted only on the rows that the gates before it would pass on.
"""

from dataclasses import replace

from jurystream.schemes.exist.labels import AGREED, CATEGORIES, COHORTS, intentions, own_name
from jurystream.schemes.item import Item, Target, Task
from jurystream.schemes.scheme import NO, VOTES, YES

SETTLED = AGREED - 1e-6
TWEET_IN_MEME_STAGE = 0.25


def _soft(question: str, labels: list[str], multi_label: bool = False) -> Task:
    """Vote shares. Without NO among the labels, shares of the YES votes, weighted by their number."""

    def target(item: Item) -> Target | None:
        if not (soft := item.soft.get(question)):
            return None
        shares = [soft.get(label, 0.0) for label in labels]
        total = (1 if NO in labels else 1 - soft[NO]) if multi_label else sum(shares)
        return Target([min(1, share / total) for share in shares], total) if total > 1e-3 else None

    return Task(labels, target, multi_label)


def _cohort(name: str) -> Task:
    def target(item: Item) -> Target | None:
        votes = [vote.label == YES for vote in item.votes if vote.cohort == name]
        return Target([1 - sum(votes) / len(votes), sum(votes) / len(votes)]) if votes else None

    return Task([NO, YES], target)


def _tasks(source: str) -> dict[str, Task]:
    sexist = _soft("sexist", [NO, YES])
    settled_below = 1 - SETTLED if source == "memes" else -1
    tasks = {
        VOTES: replace(sexist, single_votes=True),
        "sexist": sexist,
        "clear_yes": sexist,
        "rest": sexist,
        "rest_unsettled": sexist.only(lambda item: settled_below < (item.share or 0) < SETTLED),
        "extremes": sexist,
        "intention_or_no": _soft("intention", [NO, *intentions(source)]),
        "intention": _soft("intention", intentions(source)),
        "categories_or_no": _soft("categories", [NO, *CATEGORIES], multi_label=True),
        "categories": _soft("categories", CATEGORIES, multi_label=True),
    }
    if source == "memes":
        tasks["clear_no"] = sexist
        tasks["clear_yes_unsettled"] = sexist.only(lambda item: (item.share or 0) > settled_below)
        return {own_name(name, source): _also_from_tweets(task) for name, task in tasks.items()}
    for name in COHORTS:
        tasks[name] = _cohort(name)
        tasks[f"{name}_unsettled"] = tasks[name].only(lambda item: 1 - SETTLED < (item.share or 0) < SETTLED)
    return {name: task.only(lambda item: item.source != "memes") for name, task in tasks.items()}


def _also_from_tweets(task: Task) -> Task:
    def target(item: Item) -> Target | None:
        found = task.target(item)
        if found is None or item.source == "memes":
            return found
        return Target(found.shares, found.weight * TWEET_IN_MEME_STAGE)

    return replace(task, target=target)


TASKS = _tasks("tweets") | _tasks("memes")
