"""From posts to verdicts. Live traffic, `classify` and `replay` all come through here."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from jurystream.messages import Action, Distribution, Evidence, Post, Source, Spread, Status, Verdict
from jurystream.model.bundle import Bundle
from jurystream.model.readout import Infer
from jurystream.model.text import Prepared, model_input, prepare
from jurystream.moderation.courts import Court, open_courts
from jurystream.moderation.language import language_of
from jurystream.settings.judging import JudgingSettings
from jurystream.stages import Case, Stages
from jurystream.systems import SYSTEMS
from jurystream.systems.ruling import Ruling, expected, prefix

Entry = tuple[Post, Source]
DECIMALS = 6


class Judge:
    def __init__(self, settings: JudgingSettings, bundles: Sequence[Bundle], infer: Infer) -> None:
        self.courts = open_courts(settings, bundles)
        self.infer = infer
        self.default_lang = settings.default_lang

    async def __call__(self, entries: Sequence[Entry]) -> list[Verdict]:
        verdicts: dict[int, Verdict] = {}
        dockets: dict[tuple[str, Source], dict[int, tuple[Case, Prepared]]] = defaultdict(dict)
        for index, (post, source) in enumerate(entries):
            prepared = prepare(post.text, post.format == "html")
            lang = language_of(post.lang, prepared.passages, self.default_lang[source], self.courts)
            if not prepared.passages:
                verdicts[index] = _unscored(post, source, lang if post.lang else None, "empty", "allow")
            elif lang not in self.courts:
                verdicts[index] = _unscored(post, source, lang, "unsupported_language", "review")
            else:
                dockets[lang, source][index] = (
                    Case(post, source, model_input(prepared.passages, lang)),
                    prepared,
                )
        hearings = [self._hear(lang, dict(docket.values())) for (lang, _), docket in dockets.items()]
        for docket, heard in zip(dockets.values(), await asyncio.gather(*hearings), strict=True):
            verdicts.update(zip(docket, heard, strict=True))
        return [verdicts[index] for index in range(len(entries))]

    async def _hear(self, lang: str, prepared: dict[Case, Prepared]) -> list[Verdict]:
        court, cases = self.courts[lang], list(prepared)
        stages = Stages(court.bundle, self.infer, court.thresholds)
        rulings = dict(zip(cases, await SYSTEMS[court.system](cases, stages), strict=True))
        votes = f"{prefix(stages, cases)}votes"
        by_basis = defaultdict(list)
        for case, ruling in rulings.items():
            by_basis[ruling.basis or votes].append(case)
        verdicts = {}
        for basis, alike in by_basis.items():
            for case, (score, shares) in zip(alike, await expected(alike, stages, basis), strict=True):
                score, evidence = round(score, DECIMALS), None
                action: Action = "allow"
                if score >= court.actions.review:
                    passages = (prepared[case].passages[at] for at in stages.evidence(basis, case))
                    start, end = prepared[case].span(*passages)
                    evidence, action = Evidence(start=start, end=end), "review"
                if score >= court.actions.hold and await _own_words(
                    court, stages, lang, case, prepared[case], shares
                ):
                    action = "hold"
                verdicts[case] = _scored(
                    case, lang, court.model, rulings[case], score, shares, action, evidence
                )
        return [verdicts[case] for case in cases]


async def _own_words(
    court: Court, stages: Stages, lang: str, case: Case, prepared: Prepared, shares: Spread
) -> bool:
    """Whether a hold is for what the author says, and not for what they quote, report or condemn."""
    if any(passage.quoted for passage in prepared.passages):
        if not (own := [passage for passage in prepared.passages if not passage.quoted]):
            return False
        reply = [Case(case.post, case.source, model_input(own, lang))]
        [(score, shares)] = await expected(reply, stages, f"{prefix(stages, reply)}votes")
        if score < court.actions.hold:
            return False
    return "intention" not in shares or shares["intention"]["DIRECT"] * 2 > shares["sexist"]["YES"]


def _rounded(spread: Spread) -> Spread:
    return {
        name: {label: round(x, DECIMALS) for label, x in shares.items()} for name, shares in spread.items()
    }


def _scored(
    case: Case,
    lang: str,
    model: str,
    ruling: Ruling,
    score: float,
    shares: Spread,
    action: Action,
    evidence: Evidence | None,
) -> Verdict:
    post = case.post
    distribution = Distribution(
        id=post.id,
        source=case.source,
        revision=post.revision,
        model=model,
        panel_size=post.panel,
        expected=_rounded(shares),
        likely=_rounded(ruling.likely),
    )
    return Verdict(
        id=post.id,
        source=case.source,
        revision=post.revision,
        lang=lang,
        status="scored",
        score=score,
        action=action,
        labels=ruling.labels,
        evidence=evidence,
        stages=case.reached,
        model=model,
        action_model=model,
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
