"""How long Coral waits for a comment, alone and beside a backlog, and what an idle API costs a worker."""

import asyncio
import hmac
import json
import random
import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from typing import Any

import aiohttp
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from jurystream.backends.triton import Triton
from jurystream.errors import JurystreamError
from jurystream.evaluation.direct import direct
from jurystream.evaluation.routes import Pipeline, pipeline
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.servers.api import LocalApi
from jurystream.servers.stack import Stack
from jurystream.servers.triton import LocalTriton

LENGTH = 300  # characters of a comment
COMMENTS = 300  # for each figure
PAUSE = 0.1  # seconds at most between comments, so that each meets a pass at a random point
CALLERS = 16
BACKLOG = 4000  # posts kept waiting on Kafka
ROUNDS = 3  # of the worker's rate without the API and with it
NO_DEADLINE = 60  # seconds. An answer at the deadline would hide how long a whole verdict takes


def comments(posts: Sequence[Item]) -> Iterator[str]:
    """Posts drawn at random, joined and cut to length."""
    rng = random.Random(0)
    while True:
        text = ""
        while len(text) < LENGTH:
            text += rng.choice(posts).post.text + " "
        yield text[:LENGTH]


class Backlog:
    """Keeps a worker busy."""

    def __init__(self, flow: Pipeline, posts: Sequence[Item]) -> None:
        self.flow, self.posts = flow, cycle(posts)
        self.sent = self.answered()
        self.least = BACKLOG
        self._send(BACKLOG)

    def answered(self) -> int:
        families = text_string_to_metric_families(self.flow.worker.get("/metrics")[1])
        return int(sum(s.value for f in families for s in f.samples if s.name == "jurystream_records_total"))

    def refill(self) -> None:
        waiting = self.sent - self.answered()
        self.least = min(self.least, waiting)
        self._send(BACKLOG - waiting)

    def _send(self, count: int) -> None:
        for item in islice(self.posts, max(0, count)):
            self.sent += 1
            post = item.post.model_copy(update={"id": f"backlog-{self.sent}"})
            self.flow.sender.send(self.flow.settings.topic_for(item.source), post.id.encode(), post.encode())
        self.flow.sender.flush()


async def _one_by_one(
    ask: Callable[[], Awaitable[float]],
    count: int,
    deadline: float,
    now_and_then: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    rng, seconds = random.Random(0), []
    for number in range(1, count + 1):
        await asyncio.sleep(rng.uniform(0, PAUSE))
        seconds.append(await ask())
        if number % 10 == 0 or number == count:
            now_and_then()
    p50, p99, worst = (1000 * np.percentile(seconds, [50, 99, 100])).tolist()
    late = sum(each > deadline for each in seconds)
    return {"comments": count, "p50_ms": p50, "p99_ms": p99, "worst_ms": worst, "past_deadline": late}


async def _together(ask: Callable[[], Awaitable[float]], count: int, triton: Triton) -> dict[str, float]:
    async def counted() -> np.ndarray:
        counts = [await replica.client.get_inference_statistics() for replica in triton.replicas.all()]
        models = [model for each in counts for model in each.model_stats]
        return np.sum([(model.inference_count, model.execution_count) for model in models], axis=0)

    async def caller(turns: Iterator[int]) -> None:
        for _ in turns:
            await ask()

    before, started, turns = await counted(), time.perf_counter(), iter(range(count))
    await asyncio.gather(*(caller(turns) for _ in range(CALLERS)))
    rate = count / (time.perf_counter() - started)
    texts, passes = (await counted() - before).tolist()
    return {"callers": CALLERS, "comments_per_second": rate, "comments_per_pass": texts / max(1, passes)}


async def _timed(
    api: LocalApi, secret: str, deadline: float, flow: Pipeline, posts: Sequence[Item], abuse: Sequence[Item]
) -> dict[str, Any]:
    count = min(COMMENTS, len(posts))
    async with aiohttp.ClientSession(api.url) as session, Triton.connect(api.settings) as triton:

        async def ask(texts: Iterator[str]) -> float:
            body = json.dumps({"comment": {"body": next(texts)}}).encode()
            headers = {"X-Coral-Signature": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}
            started = time.perf_counter()
            async with session.post("/coral", data=body, headers=headers) as response:
                answer = await response.text()
            if not response.ok or '"fallback"' in answer:
                raise JurystreamError(f"the API gave a comment no verdict: {answer}")
            return time.perf_counter() - started

        usual = partial(ask, comments(posts))
        kinds = {"": usual} | ({"_abusive": partial(ask, comments(abuse))} if abuse else {})
        found = {f"idle{kind}": await _one_by_one(asks, count, deadline) for kind, asks in kinds.items()}
        found["together"] = await _together(usual, count, triton)
        backlog = Backlog(flow, posts)
        for kind, asks in kinds.items():
            before, started = backlog.answered(), time.perf_counter()
            timed = await _one_by_one(asks, count, deadline, backlog.refill)
            rate = (backlog.answered() - before) / (time.perf_counter() - started)
            found[f"backlog{kind}"] = timed | {"posts_per_second": rate, "least_waiting": backlog.least}
        return found


@contextmanager
def _paused(processes: Sequence[psutil.Process]) -> Iterator[None]:
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in reversed(processes):
            process.resume()


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _idle_cost(flow: Pipeline, posts: Sequence[Item], api: Sequence[psutil.Process]) -> dict[str, float]:
    """The rounds take turns, so that a slow spell of the machine falls on both."""
    alone, beside, cores = [], [], []
    for _ in range(ROUNDS):
        with _paused(api):
            alone.append(len(posts) / flow.run(posts).seconds)
        before, started = _cpu_seconds(api), time.perf_counter()
        beside.append(len(posts) / flow.run(posts).seconds)
        cores.append((_cpu_seconds(api) - before) / (time.perf_counter() - started))
    without, with_it = np.median([alone, beside], 1).tolist()
    return {
        "posts_per_second_without_api": without,
        "posts_per_second_beside_idle_api": with_it,
        "idle_api_cost": 1 - with_it / without,
        "idle_api_cores": float(np.mean(cores)),  # far less noisy than a difference of two rates
    }


def measure(stack: Stack, posts: Sequence[Item], others: Sequence[Item] = ()) -> dict[str, Any]:
    """As `up` runs them. Abusive comments are made of whatever is flagged among `posts` and `others`."""
    print("Comments over HTTP", file=sys.stderr)
    pool, secret = [*posts, *others], secrets.token_hex()
    verdicts = direct(stack.settings, pool).verdicts
    abuse = [item for item, verdict in zip(pool, verdicts, strict=True) if verdict.reasons]
    settings = stack.settings.but(
        api_port=0,
        api_keys=[],
        api_cert_file=None,
        api_key_file=None,
        coral_secrets=[SecretStr(secret)],
        coral_deadline=NO_DEADLINE,
    )
    ours = [service for service in stack.services if isinstance(service, LocalTriton)]
    with Stack(settings) as own, pipeline(stack, settings) as flow:
        api = own.own_api(settings.but(triton=None) if ours else settings, log=True)
        for triton in ours:
            triton.give_way()
        flow.worker.grace = 0  # nobody wants the rest of the backlog
        flow.run([Item(Post(id="warm-up", text="Guten Morgen!"), posts[0].source, "binary")])
        processes = [process for service in reversed(own.services) for process in service.processes()]
        found = _idle_cost(flow, posts, processes)
        found |= asyncio.run(_timed(api, secret, stack.settings.coral_deadline, flow, posts, abuse))
        memory = sum(process.memory_info().rss for process in processes) / 1e6
    return found | {"own_triton": bool(ours), "flagged_posts": len(abuse), "memory_mb": memory}


def in_words(found: dict[str, Any]) -> str:
    names = {
        "idle": f"a comment of {LENGTH} characters",
        "backlog": "beside a backlog",
        "idle_abusive": "an abusive one",
        "backlog_abusive": "an abusive one beside a backlog",
    }
    lines = [
        f"{name}: p50 {each['p50_ms']:.0f} ms, p99 {each['p99_ms']:.0f} ms, "
        f"{each['past_deadline']} of {each['comments']} past the deadline"
        if (each := found.get(key))
        else f"{name}: not measured, since no post was flagged"
        for key, name in names.items()
    ]
    lines += [
        f"the worker: {found['posts_per_second_without_api']:.0f} posts/s alone, "
        f"{found['posts_per_second_beside_idle_api']:.0f} beside an idle API "
        f"(a cost of {found['idle_api_cost']:.1%}), "
        f"{found['backlog']['posts_per_second']:.0f} beside comments",
        f"an idle API uses {found['idle_api_cores']:.1%} of a core",
        f"{CALLERS} callers at once: {found['together']['comments_per_second']:.0f} comments/s, "
        f"{found['together']['comments_per_pass']:.1f} in a pass",
    ]
    if not found["own_triton"]:
        lines.append("the API shared the worker's Triton, which `bench` had not started")
    return "\n".join(f"  {line}" for line in lines)
