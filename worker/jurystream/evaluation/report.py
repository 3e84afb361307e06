"""report.html: one page with no script and no outside file. The template escapes every value."""

import heapq
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from jurystream.evaluation.summary import score_for
from jurystream.excerpts import excerpt
from jurystream.messages import Verdict
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item

SHOWN = 15
CHANGES_SHOWN = 200
AROUND = 300  # characters beside the evidence


class Change(NamedTuple):
    item: Item
    old: Verdict
    new: Verdict
    what: str


def headline(summary: Mapping[str, Any], lang: str = "all") -> dict[str, tuple[float | None, float | None]]:
    """Each main score, with its baseline if it has one."""
    if not summary:
        return {}
    rows: dict[str, tuple[float | None, float | None]] = {
        **SCHEMES[summary["scheme"]].headline(summary, lang)
    }
    figures = summary if lang == "all" else summary["languages"][lang]
    for action in (action for action in ("review_or_hold", "hold") if action in figures):
        rows |= {
            f"{action}: {name}".replace("_", " "): (value, None) for name, value in figures[action].items()
        }
    if "area_under_curve" in figures:
        rows["area under the curve"] = figures["area_under_curve"], None
    return rows


def _misses(
    items: Sequence[Item], verdicts: Sequence[Verdict], question: str, sign: int
) -> list[tuple[Item, Verdict]]:
    gaps = (
        (sign * (item.share - score), item, verdict)
        for item, verdict in zip(items, verdicts, strict=True)
        if item.share is not None and (score := score_for(verdict, question)) is not None
    )
    worst = heapq.nlargest(SHOWN, (gap for gap in gaps if gap[0] > 0.2), key=lambda gap: gap[0])
    return [(item, verdict) for _, item, verdict in worst]


def _differences(old: Verdict, new: Verdict) -> str:
    before, after = ({"action": verdict.action, **(verdict.labels or {})} for verdict in (old, new))
    return "; ".join(
        f"{k}: {before.get(k)} → {after.get(k)}" for k in before | after if before.get(k) != after.get(k)
    )


def _largest_changes(
    items: Sequence[Item], verdicts: Sequence[Verdict], others: Sequence[Verdict]
) -> list[Change]:
    changes = (
        Change(*three, _differences(*three[1:])) for three in zip(items, others, verdicts, strict=True)
    )
    return heapq.nlargest(
        CHANGES_SHOWN,
        (change for change in changes if change.what),
        key=lambda c: (c.old.action != c.new.action, abs((c.old.score or 0) - (c.new.score or 0))),
    )


def _overruled(items: Sequence[Item], verdicts: Sequence[Verdict]) -> list[tuple[Item, Verdict]]:
    pairs = zip(items, verdicts, strict=True)
    changed = ((item, v) for item, v in pairs if v.referee and v.referee.action_before != v.action)
    return list(islice(changed, CHANGES_SHOWN))


def _shown(value: Any) -> Any:
    return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else value


def render(
    summary: Mapping[str, Any],
    items: Sequence[Item],
    verdicts: Sequence[Verdict],
    others: Sequence[Verdict] = (),
) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    langs = sorted(summary["languages"]) if len(summary["languages"]) > 1 else []
    return templates.get_template("report.html.jinja").render(
        summary=summary,
        scores=headline(summary),
        compared=headline(summary.get("against", {})),
        by_language={lang: headline(summary, lang) for lang in langs},
        too_low=_misses(items, verdicts, summary["question"], 1),
        too_high=_misses(items, verdicts, summary["question"], -1),
        score=lambda verdict: score_for(verdict, summary["question"]),
        changed=others and sum(bool(_differences(*pair)) for pair in zip(others, verdicts, strict=True)),
        changes=others and _largest_changes(items, verdicts, others),
        overruled=_overruled(items, verdicts) if "referee" in summary else [],
        excerpt=lambda item, verdict: excerpt(item.post.text, verdict.evidence, AROUND),
    )
