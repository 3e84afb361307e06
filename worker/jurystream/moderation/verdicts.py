"""From a batch of posts to verdicts: read each post, ask its route's bundles, and join their answers."""

import asyncio
from collections import defaultdict
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, NamedTuple

from jurystream.messages import Action, Distribution, Post, Source, Spread, Status, Verdict
from jurystream.model.readout import Infer
from jurystream.model.text import prepare
from jurystream.moderation.actions import DECIMALS, Decision, ReadPost, ask_votes, decide
from jurystream.moderation.language import language_of
from jurystream.moderation.routing import Model, Route
from jurystream.schemes.scheme import Answer
from jurystream.systems import SYSTEMS
from jurystream.systems.stages import Case, Stages

Entry = tuple[Post, Source]


class Labelled(NamedTuple):
    answer: Answer
    expected: Spread
    stages: list[str]


async def judge(
    entries: Sequence[Entry], routes: Mapping[str, Route], default_lang: Mapping[Source, str], infer: Infer
) -> list[Verdict]:
    verdicts: dict[int, Verdict] = {}
    posts: dict[int, ReadPost] = {}
    groups: dict[tuple[Model, Source], list[int]] = defaultdict(list)
    for index, (post, source) in enumerate(entries):
        prepared = prepare(post.text, post.format == "html")
        lang = language_of(post.lang, prepared.passages, default_lang[source], routes)
        if not prepared.passages:
            verdicts[index] = _unscored(post, source, lang if post.lang else None, "empty", "allow")
        elif not (route := routes.get(lang)):
            verdicts[index] = _unscored(post, source, lang, "unsupported_language", "review")
        else:
            posts[index] = ReadPost(post, prepared, lang, route.actions)
            groups[route.deciding, source].append(index)
            if route.labelling is not route.deciding:
                groups[route.labelling, source].append(index)

    labelled: dict[int, Labelled] = {}
    decided: dict[int, tuple[Decision, list[str]]] = {}

    async def ask(model: Model, source: Source, indices: list[int]) -> None:
        """One bundle, for the posts that it labels, those that it decides, or both."""
        stages = Stages(model.bundle, source, infer, model.clear_below)
        cases = {index: posts[index].case(model.bundle) for index in indices}
        labels = [i for i in indices if routes[posts[i].lang].labelling.bundle is model.bundle]
        decides = [i for i in indices if routes[posts[i].lang].deciding.bundle is model.bundle]
        if labels:
            labelled.update(zip(labels, await _label([cases[i] for i in labels], stages, model), strict=True))
        if decides:
            await ask_votes([cases[i] for i in decides if not cases[i].reached], stages)
            found = await decide([posts[i] for i in decides], [cases[i] for i in decides], stages)
            decided.update((i, (each, cases[i].reached)) for i, each in zip(decides, found, strict=True))

    await _together([ask(*group, indices) for group, indices in groups.items()])
    for index, read in posts.items():
        verdicts[index] = _scored(
            read, entries[index][1], routes[read.lang], labelled[index], *decided[index]
        )
    return [verdicts[index] for index in range(len(entries))]


async def _together(calls: list[Coroutine[Any, Any, None]]) -> None:
    """If one fails, the others are not left running."""
    tasks = list(map(asyncio.ensure_future, calls))
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _label(cases: Sequence[Case], stages: Stages, model: Model) -> list[Labelled]:
    answers = await SYSTEMS[model.system].run(cases, stages)
    details = {stage: await stages.shares(stage, cases) for stage in stages.scheme.details}
    expected = stages.scheme.expected(stages.source, await stages.panel_shares(cases), details)
    return list(map(Labelled, answers, expected, (case.reached for case in cases)))


def _rounded(spread: Spread) -> Spread:
    return {
        name: {label: round(x, DECIMALS) for label, x in shares.items()} for name, shares in spread.items()
    }


def _scored(
    read: ReadPost, source: Source, route: Route, labelled: Labelled, decision: Decision, reached: list[str]
) -> Verdict:
    post = read.post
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
        lang=read.lang,
        status="scored",
        score=decision.score,
        action=decision.action,
        kinds=decision.kinds,
        labels=labelled.answer.labels,
        evidence=decision.evidence,
        stages=labelled.stages,
        action_stages=reached,
        model=route.labelling.name,
        action_model=route.deciding.short_name,
        meta=post.meta,
        distribution=distribution,
    )


def _unscored(post: Post, source: Source, lang: str | None, status: Status, action: Action) -> Verdict:
    return Verdict(
        id=post.id,
        source=source,
        revision=post.revision,
        lang=lang,
        status=status,
        score=None,
        action=action,
        labels=None,
        evidence=None,
        stages=[],
        model=None,
        meta=post.meta,
        distribution=None,
    )
