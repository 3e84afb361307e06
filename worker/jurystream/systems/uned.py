"""UNED (Ruiz, Carrillo-de-Albornoz and Plaza, EXIST 2024): models in a row, by level of agreement."""

from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

import numpy as np

from jurystream.model.manifest import Share
from jurystream.schemes.exist.labels import AGREED, COHORTS, hard_labels, spread
from jurystream.schemes.exist.panel import CategoryFrom, SexistFrom
from jurystream.schemes.scheme import Answer, Dial, Parameters
from jurystream.systems.stages import Case, Stages

Switch = Annotated[bool, Dial((False, True))]


class OneModel(Parameters):
    scale_categories: Switch = False  # by the share of YES
    sexist: SexistFrom = 0.5
    category: CategoryFrom = 1 / 3


class Gated(OneModel):
    scale_categories: Switch = True
    clear_yes: Annotated[Share, Dial.between(0.66, 0.9)] = AGREED
    clear_no: Annotated[Share, Dial.between(0.1, 0.34)] = 1 - AGREED


async def uned_1(cases: Sequence[Case], stages: Stages) -> list[Answer]:
    """One model, fitted on soft labels."""
    yes = await stages.chance("sexist", cases)
    return await _further_tasks(
        cases, stages, yes, stages.parameters("uned-1", OneModel), with_negatives=True
    )


async def uned_2(cases: Sequence[Case], stages: Stages) -> list[Answer]:
    """Earlier models settle the posts on which five of six would agree. The last takes the rest."""
    gates, yes = stages.parameters("uned-2", Gated), dict[Case, float]()
    if stages.source == "memes":
        yes |= {
            case: p for case, p in (await stages.chance("clear_no", cases)).items() if p <= gates.clear_no
        }
    chances = await stages.chance("clear_yes", [case for case in cases if case not in yes])
    yes |= {case: p for case, p in chances.items() if p >= gates.clear_yes}
    yes |= await stages.chance("rest", [case for case in cases if case not in yes])
    return await _further_tasks(cases, stages, yes, gates, with_negatives=False)


async def uned_3(cases: Sequence[Case], stages: Stages) -> list[Answer]:
    """One model settles both extremes. Six cohort models judge the contested posts."""
    gates = stages.parameters("uned-3", Gated)
    yes = await stages.chance("extremes", cases)
    contested = [case for case in cases if gates.clear_no < yes[case] < gates.clear_yes]
    cohorts = [await stages.chance(cohort, contested) for cohort in COHORTS]
    yes |= {case: fmean(cohort[case] for cohort in cohorts) for case in contested}
    return await _further_tasks(cases, stages, yes, gates, with_negatives=False)


async def _further_tasks(
    cases: Sequence[Case], stages: Stages, yes: dict[Case, float], parameters: OneModel, with_negatives: bool
) -> list[Answer]:
    """Intention and categories. NO always comes from the first task."""
    suffix = "_or_no" if with_negatives else ""
    why = (await stages.ask(f"intention{suffix}", cases))[:, with_negatives:]
    kinds = (await stages.ask(f"categories{suffix}", cases))[:, with_negatives:]
    shares = np.array([[yes[case]] for case in cases])
    why = shares * why / why.sum(-1, keepdims=True)
    if parameters.scale_categories:
        kinds = shares * kinds
    return [
        Answer(
            hard_labels(stages.source, yes[case] >= parameters.sexist, reasons, kind, parameters.category),
            spread(stages.source, yes[case], reasons, kind),
        )
        for case, reasons, kind in zip(cases, why.tolist(), kinds.tolist(), strict=True)
    ]
