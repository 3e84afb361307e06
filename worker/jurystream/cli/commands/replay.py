import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jurystream.cli.display import json_line
from jurystream.datasets.exist import is_held_out_meme
from jurystream.datasets.item import Item
from jurystream.datasets.read import load_items
from jurystream.datasets.shelf import Shelf
from jurystream.errors import JurystreamError
from jurystream.evaluation import exist, germs, report
from jurystream.evaluation.answers import rulings_of
from jurystream.evaluation.routes import direct, pipeline
from jurystream.evaluation.summary import changes, screen_losses, summarise
from jurystream.messages import Verdict
from jurystream.model.bundle import Bundle
from jurystream.moderation.courts import open_courts
from jurystream.servers.stack import Stack
from jurystream.settings import Settings


def run(args: Namespace, settings: Settings) -> None:
    items = load_items([args.file], args.reading, args.targets)
    if len({item.scheme for item in items}) > 1:
        raise JurystreamError(f"{args.file} mixes rows of several formats")
    if args.held_out_memes and not (items := [item for item in items if is_held_out_meme(item, 5)]):
        raise JurystreamError(f"{args.file} has no EXIST memes whose id is a multiple of 5")
    if args.annotators_unknown:
        items = Shelf(map(_anonymous, items))
    if items[0].scheme != "binary":  # the shared tasks' metrics go over their small sets many times
        items = list(items)
    settings, rival = _fitting(settings, items), None
    if args.against_bundle or args.against_system:
        named = {
            "bundle": args.against_bundle or settings.bundle,
            "system": args.against_system or settings.system,
        }
        rival = _fitting(Settings.load(**dict(settings) | named), items)
    args.out.mkdir(parents=True, exist_ok=True)

    with Stack(settings) as stack:
        bundles = stack.need_models()
        if args.direct:
            verdicts, seconds = direct(stack.settings, bundles, items)
        else:
            stack.need_kafka(lasting=False)
            with pipeline(stack, stack.settings) as flow:
                verdicts, seconds = flow.run(items)
        summary = summarise(items, verdicts)
        summary |= {"route": "direct" if args.direct else "kafka", "posts_per_second": len(items) / seconds}
        if "screen" in summary["gates"]:
            summary["screen"] = _screen_audit(stack.settings, bundles, items, verdicts)
    others: Sequence[Verdict] = []
    if rival:
        with Stack(rival) as stack:
            bundles = stack.need_models()
            others = direct(stack.settings, bundles, items).verdicts
        summary |= {"against": summarise(items, others), "changes": changes(verdicts, others)}

    if task := {"germs": germs, "exist": exist}.get(items[0].scheme):
        task.write_submission(items, rulings_of(items, verdicts), args.out)
    with (args.out / "verdicts.jsonl").open("w", encoding="utf-8") as file:
        file.writelines(f"{json_line(verdict.model_dump_json())}\n" for verdict in verdicts)
    (args.out / "scores.json").write_text(json.dumps(summary, indent=1) + "\n")
    (args.out / "report.html").write_text(report.render(summary, items, verdicts, others), "utf-8")
    print(
        f"{len(items)} posts answered, {len(items) / seconds:.1f} a second. See {args.out}", file=sys.stderr
    )
    for name, (score, baseline) in report.headline(summary).items():
        if score is not None:
            print(f"{name:<42}{score:.3f}" + ("" if baseline is None else f"  (baseline {baseline:.3f})"))


def _anonymous(item: Item) -> Item:
    return replace(item, post=item.post.model_copy(update={"annotators": [], "panel_size": item.post.panel}))


def _fitting(settings: Settings, items: Sequence[Item]) -> Settings:
    """A shared task's posts need the bundle with that task's labels, and no other."""
    bundles, scheme = settings.open_bundles(), items[0].scheme
    if scheme != "binary":
        bundles = [bundle for bundle in bundles if bundle.manifest.scheme == scheme]
        served = {lang for bundle in bundles for lang in bundle.manifest.languages}
        if missing := {str(item.post.lang) for item in items} - served:
            raise JurystreamError(f"no bundle gives the {scheme} labels for {min(missing)}: check --bundle")
    settings = settings.but(bundle=[str(bundle.path) for bundle in bundles])
    open_courts(settings, bundles)
    return settings


def _screen_audit(
    settings: Settings, bundles: Sequence[Bundle], items: Sequence[Item], verdicts: Sequence[Verdict]
) -> dict[str, Any]:
    """Ask the full model about the posts that the screen cleared."""
    cleared = Shelf(item for item, v in zip(items, verdicts, strict=True) if v.stages == ["screen"])
    second = iter(direct(settings.but(screen=False), bundles, cleared).verdicts)
    full = Shelf(next(second) if verdict.stages == ["screen"] else verdict for verdict in verdicts)
    audit = screen_losses(verdicts, full)
    if items[0].scheme == "germs" and all(item.hard for item in items):
        audit["without_it"] = germs.score(items, rulings_of(items, full))
    return audit
