"""What a system returns, and the part of a verdict that is the same under every system."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from jurystream.messages import Labels, Spread
from jurystream.questions import CATEGORIES, NO, YES, germs_spread, intentions
from jurystream.stages import Case, Stages


class Ruling(NamedTuple):
    labels: Labels
    likely: Spread
    basis: str | None = None  # the stage that gives score, expected shares and evidence, if not votes


System = Callable[[Sequence[Case], Stages], Awaitable[list[Ruling]]]  # the cases share one source


def prefix(stages: Stages, cases: Sequence[Case]) -> str:
    """Memes have heads of their own in an EXIST bundle."""
    return "meme_" if stages.bundle.manifest.scheme == "exist" and cases[0].source == "memes" else ""


def exist_spread(source: str, yes: float, intention: Sequence[float], categories: Sequence[float]) -> Spread:
    return {
        "sexist": {NO: 1 - yes, YES: yes},
        "intention": {NO: 1 - yes, **dict(zip(intentions(source), intention, strict=True))},
        "categories": {NO: 1 - yes, **dict(zip(CATEGORIES, categories, strict=True))},
    }


async def expected(cases: Sequence[Case], stages: Stages, basis: str) -> list[tuple[float, Spread]]:
    """Each case's score and vote shares, for its panel."""
    scheme = stages.bundle.manifest.scheme
    shares = (await stages.panel_shares(basis, cases)).tolist()
    if scheme == "germs":
        return [(1 - row[0], germs_spread(row)) for row in shares]
    if scheme == "binary":
        return [(yes, {"sexist": {NO: no, YES: yes}}) for no, yes in shares]
    why = await stages.shares(f"{prefix(stages, cases)}intention", cases)
    kinds = await stages.shares(f"{prefix(stages, cases)}categories", cases)
    return [
        (yes, exist_spread(case.source, yes, (yes * intention).tolist(), (yes * categories).tolist()))
        for case, (_, yes), intention, categories in zip(cases, shares, why, kinds, strict=True)
    ]
