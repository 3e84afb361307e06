"""Which of two runs finds more, when both send as many posts to review."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jurystream.evaluation.summary import action_for, score_for
from jurystream.messages import Verdict
from jurystream.schemes.item import Item

RESAMPLES = 1000
LEAST_YES = 20  # posts voted yes. With fewer, resampling gives an interval that is too narrow
MARGIN = 0.02  # of recall, that a run may lose and still be no worse
Row = dict[str, Any]


def at_equal_load(
    items: Sequence[Item],
    new: Sequence[Verdict],
    old: Sequence[Verdict],
    question: str,
    load: float | None = None,
) -> dict[str, Row]:
    """For `all` and each language. The load is the old run's own, unless one is given."""
    langs: dict[str | None, int] = {}
    rows = (
        (
            *(_rank(verdict, question) for verdict in (ours, theirs)),
            action_for(theirs, question) > 0,
            (item.share or 0) > 0.5,
            item.weight,
            langs.setdefault((ours.model and ours.lang) or (theirs.model and theirs.lang), len(langs)),
        )
        for item, ours, theirs in zip(items, new, old, strict=True)
    )
    table = np.fromiter(rows, (float, 6), len(items))
    parts = {lang: table[table[:, 5] == code] for lang, code in langs.items() if lang}
    found = {}
    for name, part in [("all", table), *sorted(parts.items())]:
        ours, theirs, flagged, yes, weights, _ = part.T
        found[name] = compare(ours, theirs, flagged, yes, weights, load)
    return found


def _rank(verdict: Verdict, question: str) -> float:
    """A post with no score is flagged, or not, at any threshold."""
    score = score_for(verdict, question)
    return score if score is not None else 2 if action_for(verdict, question) else -1


def compare(
    new: np.ndarray,
    old: np.ndarray,
    flagged: np.ndarray,
    yes: np.ndarray,
    weights: np.ndarray,
    load: float | None = None,
) -> Row:
    """Each run flags its highest scores. The 95% interval is from resampling the posts, the same for both."""
    places = [np.unique(-scores, return_inverse=True)[1] for scores in (new, old)]

    def recalls(counts: np.ndarray) -> list[float]:
        room = counts @ flagged if load is None else load * counts.sum()
        return [_recall(place, counts, yes, room) for place in places]

    row: Row = {"load": float(np.average(flagged, weights=weights)) if load is None else load}
    row |= {"voted_yes": int(yes.sum()), "finding": "unclear"}
    row |= dict.fromkeys(["new_recall", "old_recall", "gain", "low", "high"])
    if yes.any() and 0 < row["load"] < 1:
        ours, theirs = recalls(weights)
        row |= {"new_recall": ours, "old_recall": theirs, "gain": ours - theirs}
        if yes.sum() >= LEAST_YES:
            rng = np.random.default_rng(0)
            drawn = (recalls(weights * rng.exponential(size=len(yes))) for _ in range(RESAMPLES))
            low, high = np.quantile([a - b for a, b in drawn], [0.025, 0.975]).round(6).tolist()
            row |= {"low": low, "high": high}
            row["finding"] = "better" if low > 0 else "worse" if high < 0 else "unclear"
    return row


def _recall(place: np.ndarray, counts: np.ndarray, yes: np.ndarray, room: float) -> float:
    """Posts with one score share the room that is left, so their order in the file makes no difference."""
    posts, hits = (np.append(0, np.bincount(place, each).cumsum()) for each in (counts, counts * yes))
    return float(np.interp(room, posts, hits) / hits[-1])


def unmet(rows: dict[str, Row], requirement: str) -> str | None:
    """Why the new run is not shown to be `better`, or `no-worse`."""
    if worse := [lang for lang, row in rows.items() if row["finding"] == "worse" and lang != "all"]:
        return f"it is worse in {', '.join(worse)}"
    if (low := rows["all"]["low"]) is None:
        return f"that needs {LEAST_YES} posts voted yes, and a load above 0 and below 100%"
    if low <= (0 if requirement == "better" else -MARGIN):
        return f"its gain in recall may be as low as {low:+.3f}"
    return None
