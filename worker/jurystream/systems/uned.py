"""UNED (Ruiz, Carrillo-de-Albornoz and Plaza, EXIST 2024): models in a row, by level of agreement."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from jurystream.messages import Labels
from jurystream.questions import CATEGORIES, COHORTS, intentions
from jurystream.stages import Case, Stages
from jurystream.systems.ruling import Ruling, exist_spread, prefix

AGREED = 5 / 6


def _both(*names: str) -> list[str]:
    return [*names, *(f"meme_{name}" for name in names)]


STAGES = {
    "uned-1": _both("sexist", "intention_or_no", "categories_or_no"),
    "uned-2": [*_both("clear_yes", "rest", "intention", "categories"), "meme_clear_no"],
    "uned-3": [*_both("extremes", "intention", "categories"), *(f"cohort_{name}" for name in COHORTS)],
}


async def uned_1(cases: Sequence[Case], stages: Stages) -> list[Ruling]:
    """One model, fitted on soft labels."""
    yes = await stages.chance(f"{prefix(stages, cases)}sexist", cases)
    return await _further_tasks("uned-1", cases, stages, yes, with_negatives=True)


async def uned_2(cases: Sequence[Case], stages: Stages) -> list[Ruling]:
    """Earlier models settle the posts on which five of six would agree. The last takes the rest."""
    kind = prefix(stages, cases)
    yes: dict[Case, float] = {}
    if kind:
        clear_no = stages.thresholds.get("uned-2.meme_clear_no", 1 - AGREED)
        yes |= {case: p for case, p in (await stages.chance("meme_clear_no", cases)).items() if p <= clear_no}
    clear_yes = stages.thresholds.get(f"uned-2.{kind}clear_yes", AGREED)
    chances = await stages.chance(f"{kind}clear_yes", [case for case in cases if case not in yes])
    yes |= {case: p for case, p in chances.items() if p >= clear_yes}
    yes |= await stages.chance(f"{kind}rest", [case for case in cases if case not in yes])
    return await _further_tasks("uned-2", cases, stages, yes, with_negatives=False)


async def uned_3(cases: Sequence[Case], stages: Stages) -> list[Ruling]:
    """One model settles both extremes. Six cohort models judge the contested posts."""
    kind = prefix(stages, cases)
    clear_no = stages.thresholds.get(f"uned-3.{kind}clear_no", 1 - AGREED)
    clear_yes = stages.thresholds.get(f"uned-3.{kind}clear_yes", AGREED)
    yes = await stages.chance(f"{kind}extremes", cases)
    contested = [case for case in cases if clear_no < yes[case] < clear_yes]
    cohorts = [await stages.chance(f"cohort_{name}", contested) for name in COHORTS]
    yes |= {case: fmean(cohort[case] for cohort in cohorts) for case in contested}
    return await _further_tasks("uned-3", cases, stages, yes, with_negatives=False)


async def _further_tasks(
    system: str, cases: Sequence[Case], stages: Stages, yes: dict[Case, float], with_negatives: bool
) -> list[Ruling]:
    """Intention and categories. NO always comes from the first task."""
    kind, suffix = prefix(stages, cases), "_or_no" if with_negatives else ""
    own = f"{system}.{kind}"
    why = (await stages.ask(f"{kind}intention{suffix}", cases))[:, with_negatives:]
    kinds = (await stages.ask(f"{kind}categories{suffix}", cases))[:, with_negatives:]
    shares = np.array([[yes[case]] for case in cases])
    why = shares * why / why.sum(-1, keepdims=True)
    if stages.thresholds.get(f"{own}scale_categories", not with_negatives):
        kinds = shares * kinds
    sexist_from = stages.thresholds.get(f"{own}sexist", 0.5)
    category_from = stages.thresholds.get(f"{own}category", 1 / 3)
    return [
        Ruling(
            exist_labels(case.source, yes[case] >= sexist_from, intention, categories, category_from),
            exist_spread(case.source, yes[case], intention, categories),
        )
        for case, intention, categories in zip(cases, why.tolist(), kinds.tolist(), strict=True)
    ]


def exist_labels(
    source: str, sexist: bool, intention: list[float], categories: list[float], category_from: float
) -> Labels:
    """A sexist post has an intention and at least one category. Any other has neither."""
    if not sexist:
        return {"sexist": False, "intention": None, "categories": []}
    least = min(category_from, max(categories))
    return {
        "sexist": True,
        "intention": intentions(source)[intention.index(max(intention))],
        "categories": [name for name, share in zip(CATEGORIES, categories, strict=True) if share >= least],
    }
