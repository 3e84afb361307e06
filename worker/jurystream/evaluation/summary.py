"""What goes into scores.json."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jurystream.datasets.item import Item
from jurystream.evaluation import exist, germs, moderation
from jurystream.evaluation.answers import nothing_there, rulings_of
from jurystream.messages import Verdict

ACTIONS = ["allow", "review", "hold"]


def summarise(items: Sequence[Item], verdicts: Sequence[Verdict]) -> dict[str, Any]:
    summary: dict[str, Any] = {
        "posts": len(items),
        "models": sorted({verdict.model for verdict in verdicts if verdict.model}),
        "statuses": Counter(verdict.status for verdict in verdicts),
        "actions": Counter(verdict.action for verdict in verdicts),
        "gates": _gates(items, verdicts),
    }
    if items[0].scheme == "germs" and all(item.hard for item in items):
        rulings = rulings_of(items, verdicts)
        baseline = germs.score(items, [nothing_there(item) for item in items])
        intervals = germs.intervals(items, rulings)
        for task, found in germs.score(items, rulings).items():
            summary[task] = found | {"interval": intervals[task], "baseline": baseline[task]["score"]}
    elif items[0].scheme == "exist":
        summary |= exist.score(items, rulings_of(items, verdicts))
    # Votes, score and action as numbers, with NaN for none: all that is kept of a post in memory.
    rows = ((i.share, v.score, ACTIONS.index(v.action)) for i, v in zip(items, verdicts, strict=True))
    table = np.fromiter(rows, (float, 3), len(items))
    shares, scores, actions = table[~np.isnan(table[:, 0])].T
    if (scored := ~np.isnan(scores)).any():
        summary["review_or_hold"] = moderation.catch(actions >= ACTIONS.index("review"), shares)
        summary["hold"] = moderation.catch(actions == ACTIONS.index("hold"), shares)
        summary["calibration"] = moderation.calibration(scores[scored], shares[scored])
        summary["thresholds"] = moderation.trade_off(scores[scored], shares[scored])
    return summary


def _gates(items: Sequence[Item], verdicts: Sequence[Verdict]) -> dict[str, dict[str, int]]:
    """For each stage: the posts let through to it, those kept from it, and the sexist ones among those."""
    paths = Counter(
        (verdict.model, tuple(verdict.stages), None if item.share is None else item.share > 0.5)
        for item, verdict in zip(items, verdicts, strict=True)
        if verdict.status == "scored"
    )
    gates = {}
    for stage in dict.fromkeys(s for _, stages, _ in sorted(paths, key=lambda p: -len(p[1])) for s in stages):
        models = {model for model, stages, _ in paths if stage in stages}  # others have no such gate
        met = [
            (stage in stages, sexist, n) for (model, stages, sexist), n in paths.items() if model in models
        ]
        gates[stage] = {
            "reached": sum(n for reached, _, n in met if reached),
            "stopped": sum(n for reached, _, n in met if not reached),
        }
        if any(sexist is not None for _, sexist, _ in met):
            gates[stage]["stopped_sexist"] = sum(n for reached, sexist, n in met if sexist and not reached)
    return gates


def screen_losses(screened: Sequence[Verdict], full: Sequence[Verdict]) -> dict[str, Any]:
    pairs = zip(screened, full, strict=True)
    flagged = Counter(one.action for one, other in pairs if other.evidence and "screen" in one.stages)
    return {
        "cleared": sum(verdict.stages == ["screen"] for verdict in screened),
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
