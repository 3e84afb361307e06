"""jury: predict each annotator's vote, then read every label and distribution from that one prediction."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jurystream.questions import NO, YES
from jurystream.stages import Case, Stages
from jurystream.systems import exist_panel, germs_panel
from jurystream.systems.ruling import Ruling, prefix


async def jury(cases: Sequence[Case], stages: Stages) -> list[Ruling]:
    cleared: list[Case] = []
    if clear_below := stages.thresholds.get("screen.clear_below"):
        harmless = (await stages.ask("screen", cases))[:, 0]
        cleared = [case for case, share in zip(cases, harmless, strict=True) if 1 - share < clear_below]
    rulings = await _deliberate(cleared, stages, "screen")
    rest = [case for case in cases if case not in rulings]
    votes = f"{prefix(stages, cases)}votes"
    await stages.ask(votes, rest)
    rulings |= await _deliberate(rest, stages, votes)
    return [rulings[case] for case in cases]


async def _deliberate(cases: list[Case], stages: Stages, basis: str) -> dict[Case, Ruling]:
    if not cases:
        return {}
    panels = dict(zip(cases, await stages.panels(basis, cases), strict=True))
    rulings: dict[Case, Ruling] = {}
    match stages.bundle.manifest.scheme:
        case "germs":
            by_size = defaultdict(list)
            for case in cases:
                by_size[case.post.panel].append(case)
            for alike in by_size.values():
                decoded = germs_panel.decode(np.array([panels[case] for case in alike]), stages.thresholds)
                rulings |= {case: Ruling(*found, basis) for case, found in zip(alike, decoded, strict=True)}
        case "exist":
            kind = prefix(stages, cases)
            why, kinds = (
                await stages.ask(f"{kind}intention", cases),
                await stages.ask(f"{kind}categories", cases),
            )
            for case, intention, categories in zip(cases, why, kinds, strict=True):
                found = exist_panel.decode(
                    case.source, panels[case], intention, categories, stages.thresholds, f"jury.{kind}"
                )
                rulings[case] = Ruling(*found, basis)
        case "binary":
            for case, panel in panels.items():
                sexist, yes = exist_panel.yes_votes(
                    float(panel[:, 1].mean()), len(panel), stages.thresholds, "jury."
                )
                rulings[case] = Ruling({"sexist": sexist}, {"sexist": {NO: 1 - yes, YES: yes}}, basis)
    return rulings
