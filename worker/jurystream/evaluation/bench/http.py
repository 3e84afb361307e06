"""How long Coral waits for a comment, alone and beside a backlog, and whether requests share passes."""

import asyncio
import hmac
import json
import random
import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any

import aiohttp
import numpy as np
from prometheus_client.parser import text_string_to_metric_families
from pydantic import SecretStr

from jurystream.backends.triton import Triton
from jurystream.errors import JurystreamError
from jurystream.evaluation.routes import Pipeline, pipeline
from jurystream.messages import Post
from jurystream.schemes.item import Item
from jurystream.servers.api import LocalApi
from jurystream.servers.stack import Stack

LENGTH = 300  # characters of a comment
COMMENTS = 300  # for each figure
PAUSE = 0.1  # seconds at most between comments, so that each meets a pass at a random point
CALLERS = 16
BACKLOG = 4000  # posts kept waiting on Kafka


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
    ask: Callable[[], Awaitable[float]], count: int, now_and_then: Callable[[], None] = lambda: None
) -> dict[str, float]:
    rng, seconds = random.Random(0), []
    for number in range(1, count + 1):
        await asyncio.sleep(rng.uniform(0, PAUSE))
        seconds.append(await ask())
        if number % 10 == 0 or number == count:
            now_and_then()
    p50, p99, worst = (1000 * np.percentile(seconds, [50, 99, 100])).tolist()
    return {"comments": count, "p50_ms": p50, "p99_ms": p99, "worst_ms": worst}


async def _together(ask: Callable[[], Awaitable[float]], count: int, triton: Triton) -> dict[str, float]:
    async def counted() -> np.ndarray:
        models = (await triton.client.get_inference_statistics()).model_stats
        return np.sum([(model.inference_count, model.execution_count) for model in models], axis=0)

    async def caller(turns: Iterator[int]) -> None:
        for _ in turns:
            await ask()

    before, started, turns = await counted(), time.perf_counter(), iter(range(count))
    await asyncio.gather(*(caller(turns) for _ in range(CALLERS)))
    rate = count / (time.perf_counter() - started)
    texts, passes = (await counted() - before).tolist()
    return {"callers": CALLERS, "comments_per_second": rate, "comments_per_pass": texts / max(1, passes)}


async def _timed(api: LocalApi, secret: str, flow: Pipeline, posts: Sequence[Item]) -> dict[str, Any]:
    texts, count = comments(posts), min(COMMENTS, len(posts))
    async with aiohttp.ClientSession(api.url) as session, Triton.connect(api.settings) as triton:

        async def ask() -> float:
            body = json.dumps({"comment": {"body": next(texts)}}).encode()
            headers = {"X-Coral-Signature": f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"}
            started = time.perf_counter()
            async with session.post("/coral", data=body, headers=headers) as response:
                answer = await response.text()
            if not response.ok:
                raise JurystreamError(f"the API refused a comment: {answer}")
            return time.perf_counter() - started

        found = {"idle": await _one_by_one(ask, count), "together": await _together(ask, count, triton)}
        backlog = Backlog(flow, posts)
        before, started = backlog.answered(), time.perf_counter()
        found["backlog"] = await _one_by_one(ask, count, backlog.refill)
        found["backlog"]["posts_per_second"] = (backlog.answered() - before) / (time.perf_counter() - started)
        found["backlog"]["least_waiting"] = backlog.least
        return found


def measure(stack: Stack, posts: Sequence[Item]) -> dict[str, Any]:
    print("Comments over HTTP", file=sys.stderr)
    secret = secrets.token_hex()
    settings = stack.settings.but(api_port=0, api_keys=[], coral_secrets=[SecretStr(secret)])
    with LocalApi(settings, stack.scratch / "api.log") as api, pipeline(stack, settings) as flow:
        flow.worker.grace = 0  # nobody wants the rest of the backlog
        flow.run([Item(Post(id="warm-up", text="Guten Morgen!"), posts[0].source, "binary")])
        rate = len(posts) / flow.run(posts).seconds
        found = asyncio.run(_timed(api, secret, flow, posts))
        memory = api.processes()[0].memory_info().rss / 1e6
    return found | {"posts_per_second_beside_idle_api": rate, "memory_mb": memory}


def in_words(found: dict[str, Any]) -> str:
    idle, backlog, together = found["idle"], found["backlog"], found["together"]
    return (
        f"  a comment of {LENGTH} characters: p50 {idle['p50_ms']:.0f} ms, p99 {idle['p99_ms']:.0f} ms\n"
        f"  beside a backlog: p50 {backlog['p50_ms']:.0f} ms, p99 {backlog['p99_ms']:.0f} ms\n"
        f"  the worker: {found['posts_per_second_beside_idle_api']:.0f} posts/s beside an idle API, "
        f"{backlog['posts_per_second']:.0f} beside those comments\n"
        f"  {CALLERS} callers at once: {together['comments_per_second']:.0f} comments/s, "
        f"{together['comments_per_pass']:.1f} in a pass"
    )
