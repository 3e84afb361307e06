"""The same posts through the paper's way, a bare loop, and jurystream from topic to topic."""

import multiprocessing
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any, TypeVar

from jurystream.evaluation.bench import baselines
from jurystream.evaluation.bench.timing import Timing
from jurystream.evaluation.direct import direct
from jurystream.evaluation.routes import pipeline
from jurystream.evaluation.summary import screen_losses
from jurystream.messages import Post, Verdict
from jurystream.model.bundle import Bundle
from jurystream.model.text import model_input, prepare
from jurystream.moderation.routing import plan_routes
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES
from jurystream.servers.stack import Stack
from jurystream.servers.triton import LocalTriton
from jurystream.settings import Settings
from jurystream.systems import SYSTEMS, systems_of
from jurystream_engine.repository import TEMPLATE, compile_bundles

PAPER_SINGLES = 10
INSTANT_POSTS = 5000
Result = TypeVar("Result")


class InstantTriton(LocalTriton):
    def prepare(self, models: Path) -> None:
        super().prepare(models)
        for file in models.glob("*-*/1/model.py"):
            shutil.copyfile(TEMPLATE.parent / "instant.py", file)


def _apart(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _topic_to_topic(
    stack: Stack, settings: Settings, posts: Sequence[Item], singles: Sequence[Item]
) -> tuple[Timing, Sequence[Verdict]]:
    with pipeline(stack, settings) as flow:
        flow.run([Item(Post(id="warm-up", text="Guten Morgen!"), posts[0].source, "binary")])
        verdicts, seconds = flow.run(posts)
        latencies = [flow.run([item]).seconds for item in singles]
        servers = [service for service in stack.services if isinstance(service, LocalTriton)]
        processes = [p for service in [flow.worker, *servers] for p in service.processes()]
        return Timing.of(len(posts), seconds, latencies, processes if servers else []), verdicts


def _full_encoder(bundle: Bundle) -> str:
    """The last that gives votes, which in an ensemble is the largest."""
    return bundle.models_of[VOTES][-1]


def measure(
    stack: Stack,
    bundles: Sequence[Bundle],
    posts: list[Item],
    singles: list[Item],
    paper_posts: int,
    runs: int,
) -> dict[str, Any]:
    """The ways take turns, so that a slow spell of the machine falls on all. The paper's way runs once."""
    found = [_one_run(stack, bundles, posts, singles, 0 if run else paper_posts) for run in range(runs)]
    first, notes = found[0]
    medians = {way: Timing.median([each[way] for each, _ in found if way in each]) for way in first}
    return {"timings": {way: timing._asdict() for way, timing in medians.items()}, "runs": runs, **notes}


def _one_run(
    stack: Stack, bundles: Sequence[Bundle], posts: list[Item], singles: list[Item], paper_posts: int
) -> tuple[dict[str, Timing], dict[str, Any]]:
    settings, timings, notes = stack.settings, {}, dict[str, Any]()

    print("jurystream, from topic to topic", file=sys.stderr)
    timings["jurystream_no_screen"], verdicts = _topic_to_topic(
        stack, settings.but(screen=False), posts, singles
    )
    if any(bundle.manifest.gates.unsure for bundle in bundles):
        timings["jurystream_screen"], screened = _topic_to_topic(
            stack, settings.but(screen=True), posts, singles
        )
        notes["screen"] = screen_losses(screened, verdicts)

    print("The bare loop", file=sys.stderr)
    compiled = compile_bundles(bundles, settings.cache_dir)
    routes = plan_routes(settings, bundles)
    encoders = {lang: compiled[_full_encoder(route.labelling.bundle)] for lang, route in routes.items()}

    def prepared(items: Sequence[Item]) -> list[tuple[Path, str]]:
        passages = (prepare(item.post.text, item.post.format == "html").passages for item in items)
        langs = [langs_by_id[item.post.id] for item in items]
        return [
            (encoders[lang], model_input(each, lang))
            for lang, each in zip(langs, passages, strict=True)
            if each and lang in encoders
        ]

    everything = posts + singles
    langs_by_id = {v.id: v.lang or "" for v in [*verdicts, *direct(settings, singles).verdicts]}
    timings["bare_loop"], notes["engine"] = _apart(
        baselines.bare_loop, prepared(posts), prepared(singles), settings.threads
    )

    if paper_posts:
        print("The transformers pipeline", file=sys.stderr)
        bundle = next(iter(routes.values())).deciding.bundle
        usual = [
            [(item.post.text, ["m1"]) for item in each]
            for each in (posts[:paper_posts], singles[:PAPER_SINGLES])
        ]
        timings["transformers_pipeline"] = _apart(
            baselines.pipelines,
            bundle.models[_full_encoder(bundle)].base,
            usual[0],
            usual[1],
            settings.threads,
        )

    ficode = next((bundle for bundle in bundles if "ficode" in systems_of(bundle)), None)
    if (
        ficode
        and paper_posts
        and (
            german := [item for item in everything if langs_by_id[item.post.id] in ficode.manifest.languages]
        )
    ):
        print("The paper's way", file=sys.stderr)
        sample = german[:paper_posts] + german[-PAPER_SINGLES:]
        gated = direct(settings.but(system=["ficode"]), sample).verdicts
        routed = [
            (item.post.text, [s for s in verdict.stages if s in SYSTEMS["ficode"].stages])
            for item, verdict in zip(sample, gated, strict=True)
        ]
        base, count = ficode.models[_full_encoder(ficode)].base, len(german[:paper_posts])
        timings["papers_way"] = _apart(
            baselines.pipelines, base, routed[:count], routed[count:], settings.threads
        )
    return timings, notes


def worker_cost(stack: Stack, bundles: Sequence[Bundle], posts: Sequence[Item]) -> dict[str, float]:
    """A worker's CPU time for one post. The posts repeat here, since no model reads them."""
    items = [
        replace(item, post=item.post.model_copy(update={"id": str(n)}))
        for n, item in enumerate(islice(cycle(posts), INSTANT_POSTS))
    ]
    with (
        InstantTriton(stack.scratch / "instant", stack.settings.private_triton(), bundles) as triton,
        pipeline(stack, stack.settings.with_local_triton(triton.address)) as flow,
    ):
        flow.run(items[:200])
        [worker] = flow.worker.processes()
        before = sum(worker.cpu_times()[:2])
        seconds = flow.run(items[200:]).seconds
        count = len(items) - 200
        return {
            "cpu_ms_per_post": 1000 * (sum(worker.cpu_times()[:2]) - before) / count,
            "posts_per_second": count / seconds,
            "memory_mb": worker.memory_info().rss / 1e6,
        }
