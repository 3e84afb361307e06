"""report.html: one page with no script and no outside file. Every value passes through `escape`."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from jurystream.cli.display import excerpt
from jurystream.datasets.item import Item
from jurystream.messages import Verdict

SHOWN = 15
CHANGES_SHOWN = 200
STYLE = """
body{font:15px/1.45 system-ui,sans-serif;max-width:62rem;margin:2rem auto;padding:0 1rem;color:#1c2430}
h2{margin-top:2.2rem} table{border-collapse:collapse;margin:.6rem 0} td{overflow-wrap:anywhere}
th,td{padding:.3rem .7rem;border-bottom:1px solid #dde2e8;text-align:left;vertical-align:top}
td.number{white-space:nowrap;font-variant-numeric:tabular-nums}
td.words{min-width:9rem} td.post{min-width:24rem} mark{background:#ffe08a}
figure{display:inline-block;margin:0 2rem 1rem 0;width:24rem;max-width:100%;vertical-align:top}
svg text{font-size:11px;fill:#4a5565} meter{width:12rem}
"""
POLICY = "default-src 'none'; style-src 'unsafe-inline'"
COLOURS = ["#1f62c4", "#c2500e"]


class Markup(str):
    """Text that is HTML already."""


def _cell(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    text = "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
    return f'<td class="{"number" if len(text) < 24 else "words"}">{escape(text)}</td>'


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    return f"<table><tr>{head}</tr>{body}</table>" if body else "<p>None.</p>"


def _post(item: Item, verdict: Verdict) -> Markup:
    before, marked, after = map(escape, excerpt(item.post.text, verdict.evidence, 300))
    return Markup(f'<td class="post">{before}{f"<mark>{marked}</mark>" if marked else ""}{after}</td>')


def _plot(
    caption: str, across: str, lines: Mapping[str, list[tuple[float, float]]], diagonal: bool = False
) -> str:
    def at(x: float, y: float) -> tuple[str, str]:
        return f"{40 + 280 * x:.1f}", f"{250 - 220 * y:.1f}"

    parts = ['<path d="M40 250L320 30" stroke="#98a2b0" stroke-dasharray="4"/>' if diagonal else ""]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        x, y = at(tick, tick)
        parts.append(
            f'<path d="M40 {y}H320M{x} 30V250" stroke="#e6eaef"/>'
            f'<text x="34" y="{y}" dy="4" text-anchor="end">'
            f'{tick}</text><text x="{x}" y="266" text-anchor="middle">{tick}</text>'
        )
    for index, (name, points) in enumerate(lines.items()):
        places, colour = [at(*point) for point in points], COLOURS[index]
        parts.append(f'<polyline points="{" ".join(map(",".join, places))}" fill="none" stroke="{colour}"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="2.5" fill="{colour}"/>' for x, y in places]
        parts.append(f'<text x="{40 + 100 * index}" y="18" style="fill:{colour}">{escape(name)}</text>')
    parts.append(f'<text x="180" y="284" text-anchor="middle">{escape(across)}</text>')
    picture = f'<svg viewBox="0 0 340 290" role="img" aria-label="{escape(caption)}">{"".join(parts)}</svg>'
    return f"<figure>{picture}<figcaption>{escape(caption)}</figcaption></figure>"


def headline(summary: Mapping[str, Any]) -> dict[str, tuple[float | None, float | None]]:
    """Each main score, with its baseline."""
    rows = {}
    for task, name in (
        ("subtask1", "subtask 1, macro F1"),
        ("subtask2", "subtask 2, distance (lower is better)"),
    ):
        if task in summary:
            rows[name] = summary[task]["score"], summary[task]["baseline"]
    for task in (task for task in summary if task.startswith("task")):
        measure, scores = "icm_soft_norm" if task.endswith("soft") else "icm_norm", summary[task]["all"]
        rows[f"{task.replace('_', ' ')}, normalised ICM"] = (
            scores[measure],
            scores["majority_baseline"][measure],
        )
    for action in (action for action in ("review_or_hold", "hold") if action in summary):
        rows |= {
            f"{action.replace('_', ' ')}: {name}": (value, None) for name, value in summary[action].items()
        }
    return rows


def _scores(summary: Mapping[str, Any]) -> str:
    if not (rows := headline(summary)):
        return "<p>The file has no votes or targets, so there is nothing to score against.</p>"
    other = headline(summary.get("against", {}))
    table = _table(
        ["measure", "this run", *(["compared run"] if other else []), "baseline"],
        [
            [name, own, *(other.get(name, [None])[:1] if other else []), usual]
            for name, (own, usual) in rows.items()
        ],
    )
    return f"{table}<p>The baseline always gives the commonest answer.</p>"


def _plots(summary: Mapping[str, Any]) -> str:
    points = [(point["score"], point["share"]) for point in summary["calibration"]["bins"]]
    caption = f"Calibration: scores are off by {summary['calibration']['error']:.3f} on average."
    curves = {
        name: [(step["load"], step[name]) for step in summary["thresholds"] if step[name] is not None]
        for name in ("precision", "recall")
    }
    return _plot(caption, "score", {"share of sexist votes": points}, diagonal=True) + _plot(
        "What a threshold catches of the posts that most annotators call sexist.",
        "share of posts sent to review",
        curves,
    )


def _funnel(summary: Mapping[str, Any]) -> str:
    rows = [
        [
            stage,
            gate["reached"],
            Markup(f'<td><meter max="{summary["posts"]}" value="{gate["reached"]}"></meter></td>'),
            gate["stopped"],
            gate.get("stopped_sexist"),
        ]
        for stage, gate in summary["gates"].items()
    ]
    table = _table(["stage", "reached it", "", "did not", "of those, sexist by most votes"], rows)
    if screen := summary.get("screen"):
        lost, flagged = screen["lost"], screen["flagged_by_full_model"]
        table += f"<p>The screen lost {lost} of the {flagged} posts that the full model flags.</p>"
    return table


def _misses(items: Sequence[Item], verdicts: Sequence[Verdict], sign: int) -> str:
    gaps = (
        (sign * (item.share - verdict.score), item, verdict)
        for item, verdict in zip(items, verdicts, strict=True)
        if item.share is not None and verdict.score is not None
    )
    worst = heapq.nlargest(SHOWN, (gap for gap in gaps if gap[0] > 0.2), key=lambda gap: gap[0])
    rows = [[item.post.id, item.share, v.score, v.action, _post(item, v)] for _, item, v in worst]
    return _table(["id", "sexist votes", "score", "action", "post"], rows)


def _differences(old: Verdict, new: Verdict) -> str:
    before, after = ({"action": verdict.action, **(verdict.labels or {})} for verdict in (old, new))
    return "; ".join(
        f"{k}: {before.get(k)} → {after.get(k)}" for k in before | after if before.get(k) != after.get(k)
    )


def _changes(
    summary: Mapping[str, Any], items: Sequence[Item], verdicts: Sequence[Verdict], others: Sequence[Verdict]
) -> str:
    count = sum(bool(_differences(old, new)) for old, new in zip(others, verdicts, strict=True))
    largest = heapq.nlargest(
        CHANGES_SHOWN,
        (three for three in zip(items, others, verdicts, strict=True) if _differences(*three[1:])),
        key=lambda three: (
            three[1].action != three[2].action,
            abs((three[1].score or 0) - (three[2].score or 0)),
        ),
    )
    rows = [
        [item.post.id, item.share, old.score, new.score, _differences(old, new), _post(item, new)]
        for item, old, new in largest
    ]
    models = escape(", ".join(summary["against"]["models"]))
    return (
        f"<p>From {models} to this run, {count} verdicts changed. Up to {CHANGES_SHOWN} are listed.</p>"
        + _table(["action", "posts"], summary["changes"]["actions"].items())
        + _table(["id", "sexist votes", "old score", "new score", "change", "post"], rows)
    )


def render(
    summary: Mapping[str, Any],
    items: Sequence[Item],
    verdicts: Sequence[Verdict],
    others: Sequence[Verdict] = (),
) -> str:
    sections = {"Scores": _scores(summary)}
    if "calibration" in summary:
        sections["Calibration and review load"] = _plots(summary)
    sections["Through the gates"] = _funnel(summary)
    if others:
        sections["Changed verdicts"] = _changes(summary, items, verdicts, others)
    if "calibration" in summary:
        sections["Worst misses: scored too low"] = _misses(items, verdicts, 1)
        sections["Worst misses: scored too high"] = _misses(items, verdicts, -1)
    actions = ", ".join(
        f"{summary['actions'].get(action, 0)} {action}" for action in ("allow", "review", "hold")
    )
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f"<title>jurystream replay</title><style>{STYLE}</style><h1>jurystream replay</h1>"
        f"<p>{summary['posts']} posts, judged by {escape(', '.join(summary['models']))}: {actions}. "
        "This page quotes posts, some of them abusive.</p>"
        + "".join(f"<h2>{title}</h2>{body}" for title, body in sections.items())
        + "</html>\n"
    )
