"""The posts whose labels would teach a bundle most."""

import heapq
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jurystream.datasets.model_labelled import text_key
from jurystream.evaluation.direct import in_batches, progress
from jurystream.moderation.moderator import Moderator
from jurystream.moderation.policy import Policy
from jurystream.moderation.reading import Reading
from jurystream.schemes.binary import SUBJECT
from jurystream.schemes.item import Item
from jurystream.settings.judging import JudgingSettings

ON_SUBJECT = 0.2  # what it misses is among the posts on women or violence that it finds harmless
ANY_POST = 0.01  # and it must still see what ordinary posts look like


def worth(policy: Policy, reading: Reading) -> np.ndarray:
    """About 1 for a post on which the bundle is torn."""
    scores = policy.decide(reading).scores
    torn = np.max([4 * scores[question] * (1 - scores[question]) for question in policy.limits], 0)
    return torn + ON_SUBJECT * scores.get(SUBJECT, 0) + ANY_POST


def pick(settings: JudgingSettings, items: Sequence[Item], count: int) -> list[Item]:
    """Drawn in proportion to their worth, by lots that depend on the text alone. The best come first."""
    worths = dict[int, float]()

    def note(indices: Sequence[int], policy: Policy, reading: Reading) -> None:
        worths.update(zip(indices, worth(policy, reading).tolist(), strict=True))

    def lots(moderator: Moderator) -> Iterator[tuple[float, int]]:
        start = 0
        for batch in in_batches(progress(items, len(items)), settings.batch_size):
            worths.clear()
            moderator.judge((item.post, item.source) for item in batch)
            for at, value in worths.items():
                chance = (int(text_key(batch[at].post.text)[:12], 16) + 1) / 16**12
                yield -math.log(chance) / value, start + at
            start += len(batch)

    with Moderator.of(settings.without_referee()) as opened:
        moderator = opened.without_research_labels()
        moderator.observer = note
        return [items[at] for _, at in heapq.nsmallest(count, lots(moderator))]
