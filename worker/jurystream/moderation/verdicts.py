"""From a batch of posts to verdicts: read each post, ask its route's bundles, and join their answers."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jurystream.messages import Action, Distribution, Post, Source, Spread, Status, Verdict
from jurystream.model.read_once import ReadOnce
from jurystream.model.readout import Infer
from jurystream.model.text import prepare
from jurystream.model.text.quotes import quoted_flags
from jurystream.moderation.deciding import Decision, ReadPost, by_post
from jurystream.moderation.doubts import Doubt, Doubtful, parents_subject
from jurystream.moderation.language import language_of
from jurystream.moderation.policy import DECIMALS, Policy
from jurystream.moderation.reading import Reading, read
from jurystream.moderation.routing import Model, Route
from jurystream.pictures.finding import references
from jurystream.pictures.shown import Look, shown_by
from jurystream.schemes import SCHEMES
from jurystream.schemes.scheme import Answer
from jurystream.settings.judging import JudgingSettings
from jurystream.systems import SYSTEMS
from jurystream.systems.stages import Case, Stages

Observer = Callable[[Sequence[int], Policy, Reading], None]  # is told the entries that each reading is of
Entry = tuple[Post, Source]


class Labelled(NamedTuple):
    answer: Answer
    expected: Spread
    stages: list[str]


def prepared_post(post: Post, default_lang: str, served: Collection[str]) -> ReadPost:
    """All that takes time before a model is asked."""
    prepared = prepare(post.text, post.format == "html")
    lang = language_of(post.lang, prepared.passages, default_lang, served)
    return ReadPost(
        post, prepared, lang, references=references(post), quotes=quoted_flags(post.text, prepared)
    )


async def judge(
    entries: Sequence[Entry],
    routes: Mapping[str, Route],
    settings: JudgingSettings,
    infer: Infer,
    look: Look,
    observer: Observer | None = None,
    ready: Sequence[ReadPost] = (),
    meanwhile: Observer | None = None,
) -> list[Verdict]:
    """`ready`: the entries, if they were prepared elsewhere. `meanwhile` sees each reading as it grows."""
    verdicts: dict[int, Verdict] = {}
    posts: dict[int, ReadPost] = {}
    groups: dict[tuple[Model, Source], list[int]] = defaultdict(list)
    default_lang = settings.default_lang
    for index, (post, source) in enumerate(entries):
        each = ready[index] if ready else prepared_post(post, default_lang[source], routes)
        if shown := await shown_by(each.references, settings, look):
            each = each._replace(shown=shown)
            if shown.passages:
                each = each._replace(lang=language_of(post.lang, each.passages, each.lang, routes))
        if not each.passages:
            verdicts[index] = _unscored(
                each, source, each.lang if post.lang else None, _wordless(each), "allow"
            )
        elif not (route := routes.get(each.lang)):
            verdicts[index] = _unscored(
                each, source, each.lang, "unsupported_language", settings.unread_action
            )
        else:
            posts[index] = each
            groups[route.deciding, source].append(index)
            if route.labelling is not route.deciding:
                groups[route.labelling, source].append(index)

    labelled: dict[int, Labelled] = {}
    decided: dict[int, Decision] = {}
    doubtful: dict[int, tuple[Reading, Stages]] = {}

    async def ask(model: Model, source: Source, indices: list[int]) -> None:
        """One bundle, for the posts that it decides, those that it labels, or both."""
        stages = Stages(model.bundle, source, ReadOnce(model.bundle, infer), settings.screen)
        cases = {index: posts[index].case(model.bundle) for index in indices}
        by_policy = defaultdict(list)
        for index in indices:
            if (route := routes[posts[index].lang]).deciding is model:
                by_policy[route.policy].append(index)
        for policy, alike in by_policy.items():
            quoted = [each for index in alike for each in posts[index].quoted()]
            tell = partial(meanwhile, alike, policy) if meanwhile else None
            reading = await read([cases[index] for index in alike], quoted, stages, policy.asks, tell)
            theirs = [posts[index] for index in alike]
            if policy.referee_from is not None or observer:
                reading = replace(reading, parents=await parents_subject(theirs, stages))
            found = policy.decide(reading)
            decided.update(zip(alike, by_post(theirs, found, stages), strict=True))
            for at in np.flatnonzero(found.doubtful).tolist():
                doubtful[alike[at]] = reading.of_post(at), stages
            if observer:
                observer(alike, policy, reading)
        if labels := [index for index in indices if routes[posts[index].lang].labelling is model]:
            own = [cases[index] for index in labels]
            if stages.scheme.decides:
                answers = _from_scores(own, [decided[index] for index in labels], stages)
            else:
                answers = await _from_system(own, stages, model)
            labelled.update(zip(labels, answers, strict=True))

    await _together([ask(*group, indices) for group, indices in groups.items()])
    for index, each in posts.items():
        verdicts[index] = _scored(each, entries[index][1], routes[each.lang], labelled[index], decided[index])
    for index, (reading, stages) in doubtful.items():
        if any(
            picture.unread for picture in verdicts[index].pictures
        ):  # it must not clear what it cannot see
            continue
        each, tell = posts[index], partial(observer, [index]) if observer else None
        again = partial(_refereed, each, routes[each.lang], labelled[index], reading, stages, tell)
        doubt = Doubt(each.words, each.post.parent, list(routes[each.lang].policy.limits), again)
        verdicts[index] = Doubtful.of(verdicts[index], doubt)
    return [verdicts[index] for index in range(len(entries))]


def _refereed(
    post: ReadPost,
    route: Route,
    labelled: Labelled,
    reading: Reading,
    stages: Stages,
    tell: Callable[[Policy, Reading], None] | None,
    answer: dict[str, float],
) -> Verdict:
    """The verdict on one post, with the referee's chances in its reading."""
    reading = replace(reading, referee={question: np.array([x]) for question, x in answer.items()})
    [decision] = by_post([post], route.policy.decide(reading), stages)
    if SCHEMES[route.labelling.bundle.manifest.scheme].decides:
        [labelled] = _from_scores([post.case(stages.bundle)], [decision], stages)
    if tell:
        tell(route.policy, reading)
    return _scored(post, stages.source, route, labelled, decision)


async def _together(calls: list[Coroutine[Any, Any, None]]) -> None:
    """If one fails, the others are not left running."""
    tasks = list(map(asyncio.ensure_future, calls))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _from_scores(cases: Sequence[Case], decisions: Sequence[Decision], stages: Stages) -> list[Labelled]:
    """With no research bundle, the labels say what the score says."""
    scheme, shares = stages.scheme, np.array([[[1 - each.score, each.score]] for each in decisions])
    panels = [row.repeat(case.post.panel, 0) for row, case in zip(shares, cases, strict=True)]
    answers = scheme.decode(stages.source, panels, {}, stages.parameters("jury", scheme.parameters))
    expected = scheme.expected(stages.source, shares[:, 0], {})
    return list(map(Labelled, answers, expected, (each.action_stages for each in decisions)))


async def _from_system(cases: Sequence[Case], stages: Stages, model: Model) -> list[Labelled]:
    answers = await SYSTEMS[model.system].run(cases, stages)
    details = {stage: await stages.shares(stage, cases) for stage in stages.scheme.details}
    expected = stages.scheme.expected(stages.source, await stages.panel_shares(cases), details)
    return list(map(Labelled, answers, expected, (case.reached for case in cases)))


def _rounded(spread: Spread) -> Spread:
    return {
        name: {label: round(x, DECIMALS) for label, x in shares.items()} for name, shares in spread.items()
    }


def _scored(
    scored: ReadPost, source: Source, route: Route, labelled: Labelled, decision: Decision
) -> Verdict:
    post = scored.post
    distribution = Distribution(
        id=post.id,
        source=source,
        revision=post.revision,
        model=route.labelling.name,
        panel_size=post.panel,
        expected=_rounded(labelled.expected),
        likely=_rounded(labelled.answer.likely),
    )
    return Verdict(
        id=post.id,
        source=source,
        revision=post.revision,
        lang=scored.lang,
        status="scored",
        **decision._asdict(),
        pictures=list(scored.shown.pictures),
        picture_texts=list(scored.shown.texts),
        labels=labelled.answer.labels,
        stages=labelled.stages,
        model=route.labelling.name,
        action_model=route.deciding.short_name,
        meta=post.meta,
        distribution=distribution,
    )


def _wordless(each: ReadPost) -> Status:
    if any(picture.unread for picture in each.shown.pictures):
        return "unread_picture"
    return "no_words" if each.shown.pictures else "empty"


def _unscored(each: ReadPost, source: Source, lang: str | None, status: Status, action: Action) -> Verdict:
    post = each.post
    return Verdict(
        id=post.id,
        source=source,
        revision=post.revision,
        lang=lang,
        status=status,
        score=None,
        action=each.at_least(action),
        labels=None,
        evidence=None,
        pictures=list(each.shown.pictures),
        picture_texts=list(each.shown.texts),
        stages=[],
        model=None,
        meta=post.meta,
        distribution=None,
    )
