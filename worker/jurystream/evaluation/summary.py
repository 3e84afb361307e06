"""What goes into scores.json."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jurystream.datasets.decisions import NO_RECALL, was_flagged
from jurystream.evaluation import moderation
from jurystream.messages import ACTIONS, Verdict
from jurystream.model.manifest import SEXISM
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import Answer

Path = tuple[str | None, list[str]]  # a model, and the stages of it that a post reached


def stopped_at_gate(verdict: Verdict) -> bool:
    """Whether no later encoder was asked for the action."""
    return len(verdict.action_stages) == 1


def score_for(verdict: Verdict, question: str) -> float | None:
    return verdict.score if question == SEXISM else (verdict.attributes or {}).get(question)


def action_for(verdict: Verdict, question: str) -> int:
    """A post that only another question flags is not found by this one."""
    return ACTIONS.index(verdict.action) if question in verdict.reasons or verdict.score is None else 0


def answers_of(items: Sequence[Item], verdicts: Sequence[Verdict]) -> list[Answer]:
    return [
        Answer(verdict.labels, verdict.distribution.likely)
        if verdict.labels and verdict.distribution
        else SCHEMES[item.scheme].unscored(item)
        for item, verdict in zip(items, verdicts, strict=True)
    ]


def summarise(items: Sequence[Item], verdicts: Sequence[Verdict], question: str = SEXISM) -> dict[str, Any]:
    scheme = SCHEMES[items[0].scheme]
    summary: dict[str, Any] = {
        "posts": len(items),
        "scheme": scheme.name,
        "question": question,
        "models": sorted({verdict.model for verdict in verdicts if verdict.model}),
        "action_models": sorted({verdict.action_model for verdict in verdicts if verdict.action_model}),
        "statuses": Counter(verdict.status for verdict in verdicts),
        "actions": Counter(verdict.action for verdict in verdicts),
        "reasons": Counter(reason for verdict in verdicts for reason in verdict.reasons),
        "gates": _gates(items, verdicts, lambda verdict: (verdict.model, verdict.stages)),
        "action_gates": _gates(
            items, verdicts, lambda verdict: (verdict.action_model, verdict.action_stages)
        ),
    }
    if not scheme.decides:
        summary |= scheme.report(items, answers_of(items, verdicts))
    # All that is kept of a post in memory: these as numbers, with NaN for none.
    langs: dict[str | None, int] = {}
    rows = (
        (
            item.share,
            score_for(v, question),
            action_for(v, question),
            langs.setdefault(v.model and v.lang, len(langs)),
            item.weight,
            was_flagged(item, v),
        )
        for item, v in zip(items, verdicts, strict=True)
    )
    table = np.fromiter(rows, (float, 6), len(items))
    summary |= _actions(table)
    summary["languages"] = {
        lang: {"posts": len(own), "flagged": float(np.average(own[:, 2] > 0, weights=own[:, 4]))}
        | _actions(own)
        for lang, own in ((lang, table[table[:, 3] == code]) for lang, code in langs.items() if lang)
    }
    shares, scores, _, _, weights, shown_flagged = table[~np.isnan(table[:, :2]).any(1)].T
    if len(scores):
        summary["calibration"] = moderation.calibration(scores, shares, weights)
        if shown_flagged.all():
            summary["warning"] = NO_RECALL
        else:
            summary["thresholds"] = moderation.trade_off(scores, shares, weights)
    return summary


def _actions(table: np.ndarray) -> dict[str, Any]:
    shares, scores, actions, _, weights, shown_flagged = table[~np.isnan(table[:, 0])].T
    if np.isnan(scores).all():
        return {}
    flagged = actions >= ACTIONS.index("review")
    found: dict[str, Any] = {
        "review_or_hold": moderation.catch(flagged, shares, weights)
        | {"macro_f1": moderation.macro_f1(flagged, shares, weights)},
        "hold": moderation.catch(actions == ACTIONS.index("hold"), shares, weights),
        "area_under_curve": moderation.area_under_curve(scores, shares, weights),
    }
    if shown_flagged.all():
        found["review_or_hold"]["recall"] = found["review_or_hold"]["macro_f1"] = None
        found["hold"]["recall"] = None
    return found


def _gates(
    items: Sequence[Item], verdicts: Sequence[Verdict], path_of: Callable[[Verdict], Path]
) -> dict[str, dict[str, int]]:
    """For each stage, in the order that posts meet them: the posts that it got, and those that it didn't.

    `settled` are those that went no further.
    """
    paths = Counter(
        (model, tuple(stages), None if item.share is None else item.share > 0.5)
        for item, (model, stages) in zip(items, map(path_of, verdicts), strict=True)
        if model
    )
    depth: dict[str, int] = {}
    for _, stages, _ in paths:
        depth |= {stage: max(at, depth.get(stage, -1)) for at, stage in enumerate(stages)}
    gates = {}
    for stage in sorted(depth, key=depth.__getitem__):
        models = {model for model, stages, _ in paths if stage in stages}  # others have no such gate
        met = [(stages, sexist, n) for (model, stages, sexist), n in paths.items() if model in models]
        groups = {
            "reached": [path for path in met if stage in path[0]],
            "stopped": [path for path in met if stage not in path[0]],
            "settled": [path for path in met if path[0][-1] == stage],
        }
        gates[stage] = {name: sum(n for *_, n in group) for name, group in groups.items()}
        if any(sexist is not None for _, sexist, _ in met):
            for name in ("stopped", "settled"):
                gates[stage][f"{name}_sexist"] = sum(n for _, sexist, n in groups[name] if sexist)
    return gates


def screen_losses(verdicts: Sequence[Verdict], full: Sequence[Verdict]) -> dict[str, Any]:
    """What the deciding bundles' gates cost, given the verdicts without them."""
    pairs = zip(verdicts, full, strict=True)
    flagged = Counter(one.action for one, other in pairs if other.reasons)
    return {
        "cleared": sum(map(stopped_at_gate, verdicts)),
        "flagged_by_full_model": flagged.total(),
        "lost": flagged["allow"],
        "kept": 1 - flagged["allow"] / flagged.total() if flagged else None,
    }


def changes(verdicts: Sequence[Verdict], others: Sequence[Verdict]) -> dict[str, Any]:
    moves = ((old.action, new.action) for old, new in zip(others, verdicts, strict=True))
    return {
        "labels": sum(old.labels != new.labels for old, new in zip(others, verdicts, strict=True)),
        "actions": Counter(f"{old} to {new}" for old, new in moves if old != new),
    }
