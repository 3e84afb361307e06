"""The Moderator for callers who wait: it answers, or refuses at once."""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from jurystream.api.aside import SHORT_TEXT, Aside
from jurystream.api.language import site_language
from jurystream.api.refusal import RefusedError
from jurystream.backends.triton import Triton, TritonError
from jurystream.logs import fields
from jurystream.messages import Post, Source, Verdict
from jurystream.model.readout import in_chunks
from jurystream.moderation.checks import ModelChecks
from jurystream.moderation.deciding import ReadPost
from jurystream.moderation.moderator import Moderator
from jurystream.moderation.verdicts import Observer, prepared_post
from jurystream.pictures.shown import is_slow
from jurystream.settings import Settings
from jurystream.settings.judging import JudgingSettings

COMMENT = 500  # characters. A longer post counts as several comments
PICTURE = 64  # comments that a post with a picture to read counts as
MOST_LIVE = 16  # comments in a request that still goes ahead of others
BULK_ROOM = 16  # times the capacity, for all the larger requests together
TURNS = {True: 16, False: 4}  # slices at the models at once, by being live. A comment queues behind no more

log = logging.getLogger(__name__)


class GuardedModerator:
    """With `hints`, posts are a site's comments: those are its languages, and it wants no research labels."""

    def __init__(self, moderator: Moderator, triton: Triton, aside: Aside, settings: Settings) -> None:
        self.moderator, self.triton, self.aside, self.timeout = moderator, triton, aside, settings.api_timeout
        self.deciding = moderator.without_research_labels()
        self.checks = ModelChecks(triton, moderator.models, self.timeout)
        self.outage: str | None = "starting"
        self.room = {True: settings.api_capacity, False: BULK_ROOM * settings.api_capacity}  # by being live
        self.load = {True: 0, False: 0}
        self._turns = {live: asyncio.Semaphore(count) for live, count in TURNS.items()}
        self._picture_turns = asyncio.Semaphore(TURNS[False])  # their own, so that no text waits for them
        self._deadlines: set[asyncio.Timeout] = set()

    async def judge(
        self,
        posts: Sequence[Post],
        source: Source = "forum",
        hints: Sequence[str] | None = None,
        bulk: bool = False,
        refereed: bool = True,
    ) -> list[Verdict]:
        """An outage refuses it, and so does `timeout` if it is live. A referee gets the time that is left."""
        if self.outage:
            raise RefusedError(503, self.outage)
        size = await self.size(posts)
        try:
            async with asyncio.timeout(None if bulk or size > MOST_LIVE else self.timeout) as deadline:
                self._deadlines.add(deadline)
                try:
                    until, verdicts = deadline.when(), await self.attempt(posts, size, source, hints, bulk)
                finally:
                    self._deadlines.remove(deadline)
        except (TritonError, TimeoutError) as error:
            cause = str(error) or self.outage or f"no verdict within {self.timeout:g} s"
            raise RefusedError(503, cause) from None
        return await self.moderator.refereed(verdicts, deadline=until) if refereed else verdicts

    async def size(self, posts: Sequence[Post]) -> int:
        """In comments. Looking for pictures takes as long as preparing a text does."""
        settings = self.moderator.settings
        return await self.aside(True, _size, posts, settings) if _long(posts) else _size(posts, settings)

    async def attempt(
        self,
        posts: Sequence[Post],
        size: int,
        source: Source = "forum",
        hints: Sequence[str] | None = None,
        bulk: bool = False,
        meanwhile: Observer | None = None,
        begun: Callable[[], None] = lambda: None,
    ) -> list[Verdict]:
        """For a caller with a deadline of its own, who is told by `begun` that the models are at work."""
        moderator, served = self.moderator, list(self.moderator.routes)
        lang = moderator.settings.default_lang[source]
        if hints is not None:
            moderator, lang = self.deciding, site_language(hints, lang, served)
        verdicts: list[Verdict] = []
        live = size <= MOST_LIVE and not bulk
        turns = self._picture_turns if size > _comments(posts) else self._turns[live]
        most = MOST_LIVE * COMMENT if live else SHORT_TEXT
        with self._admitted(size, live):
            for some in in_chunks(posts, lambda: most, 64, lambda post: len(post.text)):
                ready = await self.aside(_long(some), _prepared, some, lang, served)
                async with turns:
                    begun()
                    verdicts += await moderator.judge_entries([(x, source) for x in some], ready, meanwhile)
        return verdicts

    @contextmanager
    def _admitted(self, size: int, live: bool) -> Iterator[None]:
        if self.load[live] and self.load[live] + size > self.room[live]:
            raise RefusedError(429, "too many comments are under way")
        self.load[live] += size
        try:
            yield
        finally:
            self.load[live] -= size

    async def watch(self) -> None:
        """Keep `outage` true to the facts. Only a Triton that has never served our bundles ends this."""
        checked = False
        while True:
            try:
                if not checked:
                    await self.triton.check(self.moderator.bundles)
                    checked = True
                self._declare(await self.checks.problem(busy=True))  # others may keep this Triton busy
            except TritonError as error:
                self._declare(str(error))
            await asyncio.sleep(1)

    def _declare(self, outage: str | None) -> None:
        if outage and outage != self.outage:
            log.warning("waiting for Triton", extra=fields(cause=outage))
        elif self.outage and not outage:
            log.info("ready")
        self.outage = outage
        for deadline in self._deadlines if outage else ():
            if not deadline.expired():
                deadline.reschedule(0)


def _comments(posts: Sequence[Post]) -> int:
    return sum(len(post.text) // COMMENT + 1 for post in posts)


def _size(posts: Sequence[Post], settings: JudgingSettings) -> int:
    return _comments(posts) + PICTURE * sum(is_slow(post, settings) for post in posts)


def _long(posts: Sequence[Post]) -> bool:
    return sum(len(post.text) for post in posts) > SHORT_TEXT


def _prepared(posts: Sequence[Post], lang: str, served: Collection[str]) -> list[ReadPost]:
    return [prepared_post(post, lang, served) for post in posts]
