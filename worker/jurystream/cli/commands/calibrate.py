import asyncio
import math
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from jurystream.datasets.item import Item
from jurystream.datasets.read import load_items, stream_items
from jurystream.datasets.shelf import Shelf
from jurystream.errors import JurystreamError
from jurystream.evaluation.routes import judge_items
from jurystream.model.bundle import Bundle
from jurystream.moderation.courts import open_courts
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

STEPS = 10_000  # scores are counted in steps, so that memory does not grow with the file
FEW = 20


def lowest_within(counts: Counter[int], most: float) -> int:
    """The lowest step from which at most `most` posts are flagged."""
    flagged = 0
    for step in sorted(counts, reverse=True):
        if (flagged := flagged + counts[step]) > most + 1e-9:
            return min(step + 1, STEPS)
    return min(counts)


def highest_reaching(counts: Counter[int], least: float) -> int:
    """The highest step from which at least `least` posts are flagged."""
    flagged = 0
    for step in sorted(counts, reverse=True):
        if (flagged := flagged + counts[step]) >= least - 1e-9:
            break
    return step


async def _caught_up_to(
    settings: Settings, bundles: Sequence[Bundle], scored: Sequence[tuple[Item, float]]
) -> dict[str, Counter[int]]:
    """By language, the highest threshold at which each post is flagged, given its full model's score.

    A post that the screen clears is only caught once the gate, which sinks with the threshold, is below it.
    """
    courts = open_courts(settings, bundles)
    steps: dict[str, Counter[int]] = defaultdict(Counter)
    full = (score for _, score in scored)
    async for item, verdict in judge_items(settings, bundles, (item for item, _ in scored)):
        lang, highest = str(item.post.lang), next(full)
        if verdict.stages == ["screen"]:
            gate, review = courts[lang].thresholds["screen.clear_below"], courts[lang].actions.review
            highest = min(highest, (verdict.score or 0) * review / gate)
        steps[lang][math.floor(highest * STEPS)] += 1
    return steps


def run(args: Namespace, settings: Settings) -> None:
    items: Iterable[Item] = stream_items(args.file, args.reading)
    if args.recall:  # several rows may hold votes on one post
        items = load_items([args.file], args.reading)
        if not any((item.share or 0) > 0.5 for item in items):
            raise JurystreamError("--recall needs posts voted sexist: check --votes-column")
    scores: dict[str, Counter[int]] = defaultdict(Counter)
    voted_sexist: Shelf[tuple[Item, float]] = Shelf()
    statuses: Counter[str] = Counter()
    with Stack(settings.but(screen=False)) as stack:
        bundles = stack.need_models()

        async def count() -> None:
            async for item, verdict in judge_items(stack.settings, bundles, items):
                statuses[verdict.status] += 1
                if verdict.score is not None and verdict.lang:
                    scores[verdict.lang][math.floor(verdict.score * STEPS)] += 1
                    if (item.share or 0) > 0.5:
                        item.post = item.post.model_copy(update={"lang": verdict.lang})
                        voted_sexist.put((item, verdict.score))

        asyncio.run(count())
        as_served = stack.settings.but(screen=settings.screen, review_from={}, hold_from={})
        sexist = asyncio.run(_caught_up_to(as_served, bundles, voted_sexist))
    if not (sexist if args.recall else scores):
        raise JurystreamError(f"{args.file} has no post that could be scored")

    if args.budget:
        room = args.budget * statuses.total() - statuses["unsupported_language"]
        if room < 0:
            raise JurystreamError(
                f"{statuses['unsupported_language']} of {statuses.total()} posts go to review for their "
                "language alone, which is more than the budget"
            )
        # One threshold for all languages spends the budget on the likeliest posts, whichever they are in.
        steps = dict.fromkeys(scores, lowest_within(sum(scores.values(), Counter()), room))
    else:
        steps = {
            lang: highest_reaching(counts, args.recall * counts.total()) for lang, counts in sexist.items()
        }

    usual = {lang: bundle.manifest.actions for bundle in bundles for lang in bundle.manifest.languages}
    review, hold = dict(settings.review_from), dict(settings.hold_from)
    for lang, step in sorted(steps.items()):
        review[lang] = step / STEPS
        hold[lang] = max(step / STEPS, settings.actions_for(lang, usual[lang]).hold)
        flagged = sum(count for at, count in scores[lang].items() if at >= step)
        warning = "; too few to rely on, so give more posts" if flagged < FEW else ""
        print(f"{lang}: {flagged} of {scores[lang].total()} posts are flagged{warning}", file=sys.stderr)
    for name, values in (("REVIEW_FROM", review), ("HOLD_FROM", hold)):
        print(f"JURYSTREAM_{name}=" + ",".join(f"{lang}={value}" for lang, value in values.items()))
