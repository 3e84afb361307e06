"""What the referee gained and cost in a run."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jurystream.datasets.decisions import was_flagged
from jurystream.evaluation import moderation
from jurystream.evaluation.summary import action_for
from jurystream.messages import Verdict
from jurystream.schemes.item import Item


def referee_summary(items: Sequence[Item], verdicts: Sequence[Verdict], question: str) -> dict[str, Any]:
    outcomes, moves, cost = Counter[str](), Counter[str](), Counter(calls=0, tokens=0)
    table = np.empty((len(items), 6))
    for at, (item, verdict) in enumerate(zip(items, verdicts, strict=True)):
        before = after = action_for(verdict, question) > 0
        if asked := verdict.referee:
            before = question in asked.reasons_before
            outcomes[asked.outcome] += 1
            cost.update(calls=asked.calls, tokens=asked.tokens)
            if asked.action_before != verdict.action:
                moves[f"{asked.action_before} to {verdict.action}"] += 1
        table[at] = np.array(
            [item.share, item.weight, before, after, bool(asked), was_flagged(item, verdict)], float
        )
    share = float(np.average(table[:, 4], weights=table[:, 1]))
    summary = {"posts": outcomes.total(), "share": share, "outcomes": outcomes, **cost, "changes": moves}
    shares, weights, *flags, _, shown_flagged = table[~np.isnan(table[:, 0])].T
    for name, flagged in zip(("without", "with"), flags, strict=True) if len(shares) else ():
        macro_f1 = moderation.macro_f1(flagged > 0, shares, weights)
        # Flagged posts alone say nothing of those that are missed.
        unknown = {"recall": None, "macro_f1": None} if shown_flagged.all() else {}
        summary[name] = {**moderation.catch(flagged, shares, weights), "macro_f1": macro_f1, **unknown}
    return summary
