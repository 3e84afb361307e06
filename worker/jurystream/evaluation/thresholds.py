"""The thresholds that meet a budget or a recall on a platform's own posts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from jurystream.evaluation.direct import in_batches
from jurystream.evaluation.summary import screened
from jurystream.messages import Verdict
from jurystream.moderation.actions import Scores
from jurystream.moderation.moderator import Moderator
from jurystream.schemes.item import Item
from jurystream.settings.judging import JudgingSettings

STEPS = 10_000  # scores are counted in steps, so that memory does not grow with the file
ALWAYS = STEPS + 1  # the step of a likely threat, which no threshold lets through


@dataclass
class Tally:
    """Posts by language, and by the highest review threshold at which they are flagged."""

    statuses: Counter[str] = field(default_factory=Counter)
    posts: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    sexist: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))


def tally(settings: JudgingSettings, items: Iterable[Item]) -> Tally:
    found = Tally()
    for item, verdict, step in _steps(settings.but(review_from={}, hold_from={}), items):
        found.statuses[verdict.status] += 1
        if step is not None and verdict.lang:
            found.posts[verdict.lang][step] += 1
            if (item.share or 0) > 0.5:
                found.sexist[verdict.lang][step] += 1
    return found


def _steps(settings: JudgingSettings, items: Iterable[Item]) -> Iterator[tuple[Item, Verdict, int | None]]:
    """The screen's gate sinks with the threshold, so a cleared post is caught once it is low enough."""
    with Moderator.of(settings) as served, Moderator.of(settings.but(screen=False)) as unscreened:
        for batch in in_batches(items, settings.batch_size):
            verdicts = served.judge((item.post, item.source) for item in batch)
            cleared = (item for item, v in zip(batch, verdicts, strict=True) if screened(v.action_stages))
            second = iter(unscreened.judge((item.post, item.source) for item in cleared))
            for item, verdict in zip(batch, verdicts, strict=True):
                if verdict.score is None:
                    yield item, verdict, None
                    continue
                route, full, step = served.routes[str(verdict.lang)], verdict, ALWAYS
                if screened(verdict.action_stages):
                    full = next(second)
                    step = math.floor(
                        STEPS * verdict.score * route.actions.review / route.deciding.clear_below
                    )
                if not (scores := Scores(full.score or 0, full.kinds)).threatens(route.actions):
                    step = min(step, math.floor(round(STEPS * scores.urgency(route.actions), 6)))
                yield item, verdict, step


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
