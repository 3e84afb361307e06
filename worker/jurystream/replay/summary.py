"""What goes into scores.json."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jurystream.corpus.item import Item
from jurystream.messages import Verdict
from jurystream.scoring import exist, germs, moderation
from jurystream.scoring.answers import nothing_there, rulings_of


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
        for task, scores in germs.score(items, rulings).items():
            summary[task] = scores | {"interval": intervals[task], "baseline": baseline[task]["score"]}
    elif items[0].scheme == "exist":
        summary |= exist.score(items, rulings_of(items, verdicts))
    voted = [(v, item.share) for item, v in zip(items, verdicts, strict=True) if item.share is not None]
    if scored := [(verdict.score, share) for verdict, share in voted if verdict.score is not None]:
        shares = np.array([share for _, share in voted])
        summary["review_or_hold"] = moderation.catch([v.action != "allow" for v, _ in voted], shares)
        summary["hold"] = moderation.catch([v.action == "hold" for v, _ in voted], shares)
        summary["calibration"] = moderation.calibration(*np.array(scored).T)
        summary["thresholds"] = moderation.trade_off(*np.array(scored).T)
    return summary


def _gates(items: Sequence[Item], verdicts: Sequence[Verdict]) -> dict[str, dict[str, int]]:
    """For each stage: the posts let through to it, those kept from it, and the sexist ones among those."""
    scored = [(v.stages, item.share) for item, v in zip(items, verdicts, strict=True) if v.status == "scored"]
    gates = {}
    for stage in dict.fromkeys(
        stage for stages, _ in sorted(scored, key=lambda p: -len(p[0])) for stage in stages
    ):
        stopped = [share for stages, share in scored if stage not in stages]
        gates[stage] = {"reached": len(scored) - len(stopped), "stopped": len(stopped)}
        if any(share is not None for _, share in scored):
            gates[stage]["stopped_sexist"] = sum((share or 0) > 0.5 for share in stopped)
    return gates


def screen_losses(screened: Sequence[Verdict], full: Sequence[Verdict]) -> dict[str, Any]:
    flagged = [one for one, other in zip(screened, full, strict=True) if other.evidence]
    lost = sum(verdict.action == "allow" for verdict in flagged)
    return {
        "cleared": sum(verdict.stages == ["screen"] for verdict in screened),
        "flagged_by_full_model": len(flagged),
        "lost": lost,
        "kept": 1 - lost / len(flagged) if flagged else None,
    }


def changes(verdicts: Sequence[Verdict], others: Sequence[Verdict]) -> dict[str, Any]:
    pairs = list(zip(others, verdicts, strict=True))
    return {
        "labels": sum(old.labels != new.labels for old, new in pairs),
        "actions": Counter(f"{old.action} to {new.action}" for old, new in pairs if old.action != new.action),
    }
