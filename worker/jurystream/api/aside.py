"""Keep the event loop free. A thread would not: a regular expression holds the interpreter until it ends."""

import asyncio
import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any, TypeVar

from jurystream.api.refusal import RefusedError
from jurystream.messages import Post
from jurystream.model.text import model_input
from jurystream.moderation.language import warm_up
from jurystream.moderation.verdicts import prepared_post

SHORT_TEXT = 1000  # characters that are prepared on the loop
SMALL_BODY = 32_768  # bytes that are parsed on the loop
TINY_BODY = 4096  # and with no wait for a turn
EVERY_STEP = (
    "<b>Hоtel</b> &amp; cafÃ© t a x i fr*uen r4dio 😀 :smile: @hotelradio https://example.com/taxiradio"
)

Result = TypeVar("Result")


class Aside:
    """Large jobs go to a second process. Small ones run here, one for each turn of the loop."""

    def __init__(self, languages: Sequence[str]) -> None:
        self.languages, self._turn = languages, asyncio.Lock()
        self._pool = self._new_pool()
        _load_everything(languages)

    async def __call__(self, large: bool, function: Callable[..., Result], *arguments: Any) -> Result:
        if not large:
            async with self._turn:
                await asyncio.sleep(0)
                return function(*arguments)
        pool = self._pool
        try:
            return await asyncio.wrap_future(pool.submit(function, *arguments))
        except BrokenProcessPool:
            if pool is self._pool:
                self._pool = self._new_pool()
            raise RefusedError(
                503, "the process that prepares long posts has died, and starts again"
            ) from None

    async def parsed(self, parse: Callable[..., Result], body: bytes, *arguments: Any) -> Result:
        if len(body) <= TINY_BODY:
            return parse(body, *arguments)
        return await self(len(body) > SMALL_BODY, parse, body, *arguments)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _stay_with_parent)
        pool.submit(_load_everything, self.languages)
        pool.submit(_import_the_jobs)
        return pool


def _load_everything(languages: Sequence[str]) -> None:
    """Lists and detectors load on first use, which would outlast Coral's patience."""
    warm_up()
    for lang in languages:
        ready = prepared_post(Post(id="0", text=EVERY_STEP, format="html"), lang, languages)
        model_input(ready.prepared.passages, lang)


def _import_the_jobs() -> None:
    """Or the first long comment would wait for it."""
    importlib.import_module("jurystream.api.app")


def _stay_with_parent() -> None:
    """A signal to the whole group leaves it time to drain, and its death leaves no orphan."""

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
