import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from functools import partial

from jurystream.datasets.decisions import NO_RECALL
from jurystream.datasets.read import load_items, stream_items
from jurystream.errors import FileError, JurystreamError
from jurystream.evaluation import thresholds
from jurystream.evaluation.thresholds import ALWAYS, STEPS, Tally, flagged_from
from jurystream.excerpts import printable
from jurystream.model.manifest import SEXISM
from jurystream.moderation.moderator import Moderator
from jurystream.referee.answers import shortfall
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings
from jurystream.settings.judging import USUALLY

FLAGGED_NEEDED = 50  # with so many flagged, the load on new posts is usually within a quarter of the budget
MISSED_NEEDED = 10  # likewise for the posts that a recall lets through


def run(args: Namespace, settings: Settings) -> None:
    if args.referee_budget:
        return _for_referee(args, settings)
    question = args.question
    settings = settings if question in settings.act_on else settings.but(act_on=[*settings.act_on, question])
    routes, items = Moderator.of(settings).routes, _items(args)
    if lacking := [lang for lang, route in routes.items() if question not in route.policy.limits]:
        raise JurystreamError(f"the bundle that decides for {min(lacking)} has no question {question}")
    with Stack(settings) as stack:
        stack.need_models()
        tried = _holding_nothing(stack.settings, question) if settings.referee_url else stack.settings
        found = thresholds.tally(tried, items, partial(thresholds.review_steps, question=question))
    if fault := shortfall(found.refereed):
        raise JurystreamError(f"{fault}, so the thresholds would be wrong: mend that, or unset REFEREE_URL")
    if not (found.voted if args.recall else found.posts):
        raise JurystreamError(f"{args.file} has no post that could be scored")
    if found.voted and not found.allowed[True]:
        if args.recall or not found.allowed.total():
            raise JurystreamError(f"{NO_RECALL}. For a budget, a day's posts without votes will do")
        _say(NO_RECALL)
        found.voted.clear()
    if found.heaviest > 1:
        _say(f"A sampled post counts for up to {found.heaviest:.0f}, so these numbers are estimates")
    steps = _for_recall(found, args.recall) if args.recall else _for_budget(found, args.budget)

    review, hold = dict(settings.review_from), dict(settings.hold_from)
    for lang, route in sorted(routes.items()):
        # A deciding bundle's languages share their thresholds, or an author could pick the laxest.
        manifest = route.deciding.bundle.manifest
        shared = manifest.languages if SCHEMES[manifest.scheme].decides else [lang]
        if not (alike := [each for each in steps if each in shared or question != SEXISM]):
            continue
        step, counts = (
            min(steps[each] for each in alike),
            sum(map(found.posts.__getitem__, alike), Counter[int]()),
        )
        key, usual = (
            lang if question == SEXISM else question,
            round(manifest.actions.of(question).hold * STEPS),
        )
        review[key], hold[key] = step / STEPS, thresholds.hold_step(counts, step, usual) / STEPS
        posts, yes = found.posts[lang], found.voted[lang]
        note = f"{lang}: {flagged_from(posts, step):.0f} of {posts.total():.0f} posts are flagged"
        if voted := yes.total():
            note += f", with a recall of {flagged_from(yes, step) / voted:.0%} on the {voted:.0f} voted yes"
        if posts:
            _say(note)
    if settings.act_on != USUALLY:
        print("JURYSTREAM_ACT_ON=" + ",".join(settings.act_on))
    for name, values in (("REVIEW_FROM", review), ("HOLD_FROM", hold)):
        print(f"JURYSTREAM_{name}=" + ",".join(f"{key}={value}" for key, value in values.items()))


def _holding_nothing(settings: Settings, question: str) -> Settings:
    """A post that is held today may be doubtful at a higher threshold, so the referee's answer is needed."""
    others = {key: x for key, x in settings.hold_from.items() if question != SEXISM or key in settings.act_on}
    return settings.but(hold_from=others | {question: 1})


def _for_referee(args: Namespace, settings: Settings) -> None:
    """No referee is called, and none need be named."""
    items = _items(args)
    with Stack(settings.without_referee()) as stack:
        stack.need_models()
        found = thresholds.tally(stack.settings, items, thresholds.referee_steps)
    if not found.posts:
        raise JurystreamError(f"{args.file} has no post that could be scored")
    counts, total = sum(found.posts.values(), Counter[int]()), found.statuses.total()
    step = max(0, thresholds.lowest_within(counts, args.referee_budget * total))
    if counts[ALWAYS] > args.referee_budget * total:
        raise JurystreamError(
            f"the referee is asked about {counts[ALWAYS] / total:.1%} of the posts at any REFEREE_FROM: "
            "those that go to review, and replies. Allow more calls, raise REVIEW_FROM, or send no parents"
        )
    if total < (needed := math.ceil(FLAGGED_NEEDED / args.referee_budget)):
        _say(f"{total:.0f} posts are too few to rely on: this budget needs about {needed}")
    for lang, posts in sorted(found.posts.items()):
        _say(f"{lang}: {flagged_from(posts, step):.0f} of {posts.total():.0f} posts go to the referee")
    print(f"JURYSTREAM_REFEREE_FROM={step / STEPS}")


def _items(args: Namespace) -> Iterable[Item]:
    """With their votes, if the file has any. Several rows may hold votes on one post."""
    named = args.recall or args.reading.layout.votes_column
    try:
        if named or args.file.is_file():
            items = load_items([args.file], args.reading)
            if args.recall and not any((item.share or 0) > 0.5 for item in items):
                raise JurystreamError("--recall needs posts voted yes: check --votes-column")
            return items
    except FileError as error:
        if named:
            raise
        _say(f"Reading no votes, so no recall is given: {error}")
    return stream_items(args.file, args.reading)


def _for_budget(found: Tally, budget: float) -> dict[str, int]:
    """One threshold for all languages spends the budget on the likeliest posts, whichever they are in."""
    total, unsupported = found.statuses.total(), found.unread
    if (room := budget * total - unsupported) < 0:
        raise JurystreamError(
            f"{unsupported:.0f} of {total:.0f} posts go to review for their language alone, "
            "which is more than the budget"
        )
    counts = sum(found.posts.values(), Counter[int]())
    if counts[ALWAYS] > room:
        _say(
            f"{counts[ALWAYS]:.0f} of {total:.0f} posts are flagged for another question of ACT_ON, which "
            "alone exceeds the budget. They stay flagged, and these thresholds flag nothing else"
        )
    if total < (needed := math.ceil(FLAGGED_NEEDED / budget)):
        _say(f"{total:.0f} posts are too few to rely on: this budget needs about {needed}")
    return dict.fromkeys(found.posts, thresholds.lowest_within(counts, room))


def _for_recall(found: Tally, recall: float) -> dict[str, int]:
    needed = math.ceil(found.heaviest * MISSED_NEEDED / max(1 - recall, 0.01) - 1e-9)
    for lang, counts in sorted(found.voted.items()):
        if counts.total() < needed:
            _say(
                f"{lang}: {counts.total():.0f} posts voted yes are too few to rely on: "
                f"this recall needs about {needed}"
            )
    return {lang: thresholds.highest_reaching(c, recall * c.total()) for lang, c in found.voted.items()}


def _say(note: str) -> None:
    print(printable(note), file=sys.stderr)
