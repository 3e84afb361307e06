"""The thresholds that meet a budget or a recall on a platform's own posts."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from jurystream.datasets.decisions import was_flagged
from jurystream.evaluation.direct import in_batches
from jurystream.moderation.moderator import Moderator
from jurystream.moderation.policy import HOLD, REVIEW, Limits, Policy
from jurystream.moderation.reading import Reading
from jurystream.schemes.item import Item
from jurystream.settings.judging import JudgingSettings

STEPS = 10_000  # thresholds are counted in steps, so that memory does not grow with the file
ALWAYS = STEPS + 1  # the step of a post that another question flags


@dataclass
class Tally:
    """Posts by language, and by the highest threshold at which they are flagged, or passed to a referee.

    A sampled post counts for as many as it stands for.
    """

    statuses: Counter[str] = field(default_factory=Counter)
    unread: int = 0  # flagged without a score
    posts: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    voted: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))  # yes, by most
    heaviest: float = 1  # the most that one post counts for
    allowed: Counter[bool] = field(default_factory=Counter)  # posts that weren't flagged, by having a vote
    refereed: Counter[str] = field(default_factory=Counter)  # posts that went to a referee, by outcome


def tally(
    settings: JudgingSettings, items: Iterable[Item], steps_of: Callable[[Policy, Reading], np.ndarray]
) -> Tally:
    """Every encoder reads every post, since the gates sink with the threshold."""
    found, steps = Tally(), dict[int, int]()

    def note(indices: Sequence[int], policy: Policy, reading: Reading) -> None:
        served = replace(policy, gated=settings.screen)
        steps.update(zip(indices, steps_of(served, reading).tolist(), strict=True))

    with Moderator.of(settings.but(screen=False)) as opened:
        moderator = opened.without_research_labels()
        moderator.observer = note
        for batch in in_batches(items, settings.batch_size):
            verdicts = moderator.judge((item.post, item.source) for item in batch)
            for index, (item, verdict) in enumerate(zip(batch, verdicts, strict=True)):
                weight: Any = item.weight  # a Counter takes fractions too
                found.heaviest = max(found.heaviest, weight)
                found.statuses[verdict.status] += weight
                found.allowed[item.share is not None] += not was_flagged(item, verdict)
                if verdict.referee:
                    found.refereed[verdict.referee.outcome] += 1
                if verdict.score is None or not verdict.lang:
                    found.unread += weight * (verdict.action != "allow")
                    continue
                found.posts[verdict.lang][steps[index]] += weight
                if (item.share or 0) > 0.5:
                    found.voted[verdict.lang][steps[index]] += weight
    return found


def review_steps(policy: Policy, reading: Reading, question: str) -> np.ndarray:
    """For each post, the highest review threshold on the question at which the policy flags it."""
    usual = policy.manifest.actions.of(question).hold

    def limits(review: np.ndarray) -> Limits:
        return Limits(review, np.maximum(usual, (1 + review) / 2))

    return _highest(policy, reading, question, limits, REVIEW)


def hold_steps(policy: Policy, reading: Reading, question: str) -> np.ndarray:
    """Likewise for the hold threshold. -1: the post is never held, since its words are not its author's."""
    usual = policy.limits[question].review
    return _highest(policy, reading, question, lambda hold: Limits(np.minimum(usual, hold), hold), HOLD)


def referee_steps(policy: Policy, reading: Reading) -> np.ndarray:
    """Likewise the highest `referee_from` at which a referee is asked."""
    return _halving(reading, lambda tried: replace(policy, referee_from=tried).decide(reading).doubtful)


def _highest(
    policy: Policy, reading: Reading, question: str, limits: Callable[[np.ndarray], Limits], action: int
) -> np.ndarray:
    def reaches(threshold: np.ndarray) -> np.ndarray:
        tried = replace(policy, limits={**policy.limits, question: limits(threshold)})
        return tried.decide(reading).actions >= action

    return _halving(reading, reaches)


def _halving(reading: Reading, reaches: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """A higher threshold never gives a graver action, so each post's step can be found by halving."""
    low, high = np.full(len(reading.counts), -1), np.full(len(reading.counts), ALWAYS + 1)
    while (high - low > 1).any():
        middle = (low + high) // 2
        reached = reaches(middle / STEPS)
        low, high = np.where(reached, middle, low), np.where(reached, high, middle)
    return low


def flagged_from(counts: Counter[int], step: int) -> int:
    return sum(count for at, count in counts.items() if at >= step)


def lowest_within(counts: Counter[int], most: float) -> int:
    """The lowest step from which at most `most` posts are flagged, or else the highest that there is."""
    flagged = 0
    for step in sorted(counts, reverse=True):
        if (flagged := flagged + counts[step]) > most + 1e-9:
            return min(step + 1, STEPS)
    return min(chain(counts, [STEPS]))


def highest_reaching(counts: Counter[int], least: float) -> int:
    """The highest step from which at least `least` posts are flagged."""
    flagged = 0
    for step in sorted(counts, reverse=True):
        if (flagged := flagged + counts[step]) >= least - 1e-9:
            break
    return min(step, STEPS)


def hold_step(counts: Counter[int], review: int, usual: int) -> int:
    """Leave a band for review: half the way up to 1, and if review passed the usual hold, half the posts."""
    halfway = math.ceil((review + STEPS) / 2)
    if review < usual:
        return max(usual, halfway)
    scored = Counter({step: count for step, count in counts.items() if review <= step < ALWAYS})
    return max(halfway, lowest_within(scored, scored.total() / 2)) if scored else halfway
