import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jurystream.cli.display import json_line
from jurystream.datasets.decisions import NO_RECALL
from jurystream.datasets.disk_list import DiskList
from jurystream.datasets.read import load_items
from jurystream.errors import JurystreamError
from jurystream.evaluation import report
from jurystream.evaluation.comparison import at_equal_load, unmet
from jurystream.evaluation.direct import direct
from jurystream.evaluation.refereeing import referee_summary
from jurystream.evaluation.routes import pipeline
from jurystream.evaluation.summary import (
    answers_of,
    changes,
    screen_losses,
    summarise,
)
from jurystream.messages import Verdict
from jurystream.model.manifest import SEXISM
from jurystream.moderation.routing import plan_routes
from jurystream.referee.answers import shortfall
from jurystream.schemes import SCHEMES
from jurystream.schemes.exist.files import is_held_out_meme
from jurystream.schemes.item import Item
from jurystream.servers.stack import Stack
from jurystream.settings import Settings

UNMET = 3  # the exit status of a comparison that does not show what is required


def run(args: Namespace, settings: Settings) -> None:
    items = load_items([args.file], args.reading, args.targets)
    if len({item.scheme for item in items}) > 1:
        raise JurystreamError(f"{args.file} mixes rows of several formats")
    if args.held_out_memes and not (items := [item for item in items if is_held_out_meme(item, 5)]):
        raise JurystreamError(f"{args.file} has no EXIST memes whose id is a multiple of 5")
    if args.annotators_unknown:
        items = DiskList(map(_anonymous, items))
    scheme = SCHEMES[items[0].scheme]
    if not scheme.decides:  # the shared tasks' metrics go over their small sets many times
        items = list(items)
    if args.question != SEXISM and not scheme.decides:
        raise JurystreamError(f"the votes of {args.file} are on sexism: leave out --question")
    if args.question not in settings.act_on or args.question != SEXISM:
        settings = settings.acting_only_on(args.question)
    settings, rival = _fitting(settings, items), None
    if args.against_bundle or args.against_system:
        named = {
            "bundle": args.against_bundle or settings.bundle,
            "system": args.against_system or settings.system,
        }
        rival = _fitting(Settings.load(**dict(settings) | named), items)
    if (args.require or args.load) and not rival:
        raise JurystreamError("--require and --load are for a comparison: add --against-bundle")
    args.out.mkdir(parents=True, exist_ok=True)

    with Stack(settings) as stack:
        stack.need_models()
        if args.direct:
            verdicts, seconds = direct(stack.settings, items)
        else:
            stack.need_kafka(lasting=False)
            with pipeline(stack, stack.settings.but(referee_queue=len(items))) as flow:
                verdicts, seconds = flow.run(items)
        summary = summarise(items, verdicts, args.question)
        summary |= {"route": "direct" if args.direct else "kafka", "posts_per_second": len(items) / seconds}
        if settings.referee_url:
            summary["referee"] = referee_summary(items, verdicts, args.question)
        if settings.screen and any(bundle.manifest.later_encoders for bundle in settings.open_bundles()):
            summary["screen"] = _screen_audit(stack.settings.without_referee(), items, verdicts)
    others: Sequence[Verdict] = []
    if rival:
        with Stack(rival) as stack:
            stack.need_models()
            others = direct(stack.settings, items).verdicts
        summary |= {"against": summarise(items, others, args.question), "changes": changes(verdicts, others)}
        if rival.referee_url:
            summary["against"]["referee"] = referee_summary(items, others, args.question)
        # Posts that were all flagged once say nothing of what a run misses.
        if not all(item.flagged for item in items):
            summary["equal_load"] = at_equal_load(items, verdicts, others, args.question, args.load)

    if not scheme.decides:
        scheme.write_submission(items, answers_of(items, verdicts), args.out)
    with (args.out / "verdicts.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(f"{json_line(verdict.model_dump_json())}\n" for verdict in verdicts)
    (args.out / "scores.json").write_text(json.dumps(summary, indent=1) + "\n")
    (args.out / "report.html").write_text(report.render(summary, items, verdicts, others), "utf-8")
    print(
        f"{len(items)} posts answered, {len(items) / seconds:.1f} a second. See {args.out}", file=sys.stderr
    )
    if warning := summary.get("warning"):
        print(warning, file=sys.stderr)
    if fault := _referee_fault(summary):
        print(f"Don't rely on these figures: {fault}", file=sys.stderr)
    for name, (score, baseline) in report.headline(summary).items():
        if score is not None:
            print(f"{name:<42}{score:.3f}" + ("" if baseline is None else f"  (baseline {baseline:.3f})"))
    if referee := summary.get("referee"):
        _print_referee(referee)
    _print_comparison(summary.get("equal_load", {}))
    if args.require and (why := _unproven(summary, args.require)):
        print(f"The new run is not shown to be {args.require.replace('-', ' ')}: {why}", file=sys.stderr)
        sys.stdout.flush()
        sys.exit(UNMET)


def _unproven(summary: dict[str, Any], requirement: str) -> str | None:
    if "equal_load" not in summary:
        return NO_RECALL
    return _referee_fault(summary) or unmet(summary["equal_load"], requirement)


def _referee_fault(summary: dict[str, Any]) -> str | None:
    runs = (run["referee"] for run in (summary, summary.get("against", {})) if "referee" in run)
    return next(filter(None, (shortfall(run["outcomes"]) for run in runs)), None)


def _print_referee(referee: dict[str, Any]) -> None:
    counts = referee["outcomes"] | referee["changes"]
    print(f"{'referee: share of posts':<42}{referee['share']:.3f}")
    for name, count in {"calls": referee["calls"], "tokens": referee["tokens"], **counts}.items():
        print(f"{'referee: ' + name.replace('_', ' '):<42}{count}")
    for name, value in referee.get("without", {}).items():
        if value is not None:
            print(f"{'without the referee: ' + name.replace('_', ' '):<42}{value:.3f}")


def _print_comparison(rows: dict[str, Any]) -> None:
    for lang, row in rows.items():
        if row["gain"] is not None:
            title = f"{lang}: recall at a load of {row['load']:.1%}"
            span = "too few votes" if row["low"] is None else "{low:+.3f} to {high:+.3f}".format(**row)
            print(
                f"{title:<42}{row['new_recall']:.3f}  (old {row['old_recall']:.3f}; {span}: {row['finding']})"
            )


def _anonymous(item: Item) -> Item:
    return replace(item, post=item.post.model_copy(update={"annotators": [], "panel_size": item.post.panel}))


def _fitting(settings: Settings, items: Sequence[Item]) -> Settings:
    """A shared task's posts need the bundle with that task's labels, and no other research bundle."""
    bundles, scheme = settings.open_bundles(), SCHEMES[items[0].scheme]
    if not scheme.decides:
        own = [bundle for bundle in bundles if bundle.manifest.scheme == scheme.name]
        served = {lang for bundle in own for lang in bundle.manifest.languages}
        if missing := {str(item.post.lang) for item in items} - served:
            raise JurystreamError(
                f"no bundle gives the {scheme.name} labels for {min(missing)}: check --bundle"
            )
        bundles = [bundle for bundle in bundles if bundle in own or SCHEMES[bundle.manifest.scheme].decides]
    settings = settings.but(bundle=[str(bundle.path) for bundle in bundles])
    plan_routes(settings, bundles)
    return settings


def _screen_audit(settings: Settings, items: Sequence[Item], verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """Ask the full models about the posts that stopped at a gate, where that could change a figure."""
    scheme = SCHEMES[items[0].scheme]
    labelled = not scheme.decides and all(item.soft for item in items)

    later = {each.digest: each.manifest.later_encoders for each in settings.open_bundles()}

    def skipped(model: str | None, reached: list[str]) -> bool:
        return bool(model and set(later[model.rpartition("@")[2]]) - set(reached))

    def cleared(verdict: Verdict) -> bool:
        for_labels = labelled and skipped(verdict.model, verdict.stages)
        return for_labels or skipped(verdict.action_model, verdict.action_stages)

    again = DiskList(item for item, verdict in zip(items, verdicts, strict=True) if cleared(verdict))
    second = iter(direct(settings.but(screen=False), again).verdicts)
    full = DiskList(next(second) if cleared(verdict) else verdict for verdict in verdicts)
    audit = screen_losses(verdicts, full)
    if labelled:
        audit["without_it"] = scheme.report(items, answers_of(items, full))
    return audit
