import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable

from jurystream.datasets.read import load_items, stream_items
from jurystream.errors import FileError, JurystreamError
from jurystream.evaluation import thresholds
from jurystream.evaluation.thresholds import ALWAYS, STEPS, Tally, flagged_from
from jurystream.excerpts import printable
from jurystream.moderation.moderator import Moderator
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

FLAGGED_NEEDED = 50  # with so many flagged, the load on new posts is usually within a quarter of the budget
MISSED_NEEDED = 10  # likewise for the sexist posts that a recall lets through


def run(args: Namespace, settings: Settings) -> None:
    items = _items(args)
    with Stack(settings) as stack:
        stack.need_models()
        found = thresholds.tally(stack.settings, items)
    if not (found.sexist if args.recall else found.posts):
        raise JurystreamError(f"{args.file} has no post that could be scored")
    steps = _for_recall(found, args.recall) if args.recall else _for_budget(found, args.budget)

    routes, review, hold = Moderator.of(settings).routes, dict(settings.review_from), dict(settings.hold_from)
    for lang, route in sorted(routes.items()):
        # A deciding bundle's languages share their thresholds, or an author could pick the laxest.
        decides = SCHEMES[route.deciding.bundle.manifest.scheme].decides
        alike = [
            each
            for each in steps
            if each in (route.deciding.bundle.manifest.languages if decides else [lang])
        ]
        if not alike:
            continue
        step, counts = (
            min(map(steps.__getitem__, alike)),
            sum(map(found.posts.__getitem__, alike), Counter[int]()),
        )
        review[lang] = step / STEPS
        hold[lang] = thresholds.hold_step(counts, step, round(route.actions.hold * STEPS)) / STEPS
        posts, sexist = found.posts[lang], found.sexist[lang]
        note = f"{lang}: {flagged_from(posts, step)} of {posts.total()} posts are flagged"
        if voted := sexist.total():
            note += f", with a recall of {flagged_from(sexist, step) / voted:.0%} on the {voted} voted sexist"
        if posts:
            _say(note)
    for name, values in (("REVIEW_FROM", review), ("HOLD_FROM", hold)):
        print(f"JURYSTREAM_{name}=" + ",".join(f"{lang}={value}" for lang, value in values.items()))


def _items(args: Namespace) -> Iterable[Item]:
    """With their votes, if the file has any. Several rows may hold votes on one post."""
    named = args.recall or args.reading.layout.votes_column
    try:
        if named or args.file.is_file():
            items = load_items([args.file], args.reading)
            if args.recall and not any((item.share or 0) > 0.5 for item in items):
                raise JurystreamError("--recall needs posts voted sexist: check --votes-column")
            return items
    except FileError as error:
        if named:
            raise
        _say(f"Reading no votes, so no recall is given: {error}")
    return stream_items(args.file, args.reading)


def _for_budget(found: Tally, budget: float) -> dict[str, int]:
    """One threshold for all languages spends the budget on the likeliest posts, whichever they are in."""
    total, unsupported = found.statuses.total(), found.statuses["unsupported_language"]
    if (room := budget * total - unsupported) < 0:
        raise JurystreamError(
            f"{unsupported} of {total} posts go to review for their language alone, "
            "which is more than the budget"
        )
    counts = sum(found.posts.values(), Counter[int]())
    if counts[ALWAYS] > room:
        _say(
            f"{counts[ALWAYS]} of {total} posts are likely threats, which alone exceed the budget. They stay "
            "flagged, and these thresholds flag nothing else"
        )
    if total < (needed := math.ceil(FLAGGED_NEEDED / budget)):
        _say(f"{total} posts are too few to rely on: this budget needs about {needed}")
    return dict.fromkeys(found.posts, thresholds.lowest_within(counts, room))


def _for_recall(found: Tally, recall: float) -> dict[str, int]:
    needed = math.ceil(MISSED_NEEDED / max(1 - recall, 0.01) - 1e-9)
    for lang, counts in sorted(found.sexist.items()):
        if counts.total() < needed:
            _say(
                f"{lang}: {counts.total()} sexist posts are too few to rely on: "
                f"this recall needs about {needed}"
            )
    return {lang: thresholds.highest_reaching(c, recall * c.total()) for lang, c in found.sexist.items()}


def _say(note: str) -> None:
    print(printable(note), file=sys.stderr)
