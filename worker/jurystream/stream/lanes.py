"""Lanes for slow work, so that other posts pass it.

Most posts are judged in batches. One that a lane wants is judged there, alone. It may enter a lane when it
arrives, or once it has a verdict, and it then goes on to each later lane that wants it. Only its last
outcome is published.

To add a lane, put a `Lane` in the list that `lanes` returns:

    # Instead of a batch, for what shows in the post itself.
    Lane(lambda post, verdict: not verdict and is_heavy(post), read_heavy_post)

    # After a batch or an earlier lane, for a second opinion, eight posts at a time.
    Lane(lambda post, verdict: bool(verdict) and is_doubtful(verdict), ask_again, width=8)

The agent does the rest. Topics take turns in each lane, a post's records are answered in their order, and
whatever has passed a slow post is not answered again after a crash. The ledger has only so much room for the
posts that wait, so a lane that never catches up does in the end hold up its topic.
"""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from jurystream.backends.triton import LONG_TEXT
from jurystream.messages import Post, Source, Verdict
from jurystream.moderation.doubts import Doubtful
from jurystream.pictures.shown import is_slow
from jurystream.settings.judging import JudgingSettings

PICTURES_AT_ONCE = 4  # so that some are fetched while one is read

Outcome = Verdict | str  # or the cause for a dead letter
Judge = Callable[[Sequence[tuple[Post, Source]]], Awaitable[Sequence[Outcome]]]


class Lane:
    """Both functions get the post's verdict so far, or None.

    `wants` must be quick. `work` waits out an outage, may be cancelled, and ends the worker if it raises.
    """

    def __init__(
        self,
        wants: Callable[[Post, Verdict | None], bool],
        work: Callable[[Post, Source, Verdict | None], Awaitable[Outcome]],
        width: int = 1,
    ) -> None:
        self.wants, self._work = wants, work
        # Places go in the order of asking, and each topic asks for one at a time.
        self._places = asyncio.Semaphore(width)
        self._asking: dict[Source, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def take(self, post: Post, source: Source, verdict: Verdict | None) -> Outcome:
        async with self._asking[source]:
            await self._places.acquire()
        try:
            return await self._work(post, source, verdict)
        finally:
            self._places.release()


def lanes(
    judge: Judge, refereed: Callable[[Sequence[Verdict]], Awaitable[list[Verdict]]], settings: JudgingSettings
) -> list[Lane]:
    """In the order in which a post passes them."""

    async def alone(post: Post, source: Source, _: Verdict | None) -> Outcome:
        return (await judge([(post, source)]))[0]

    async def referee(post: Post, source: Source, verdict: Verdict | None) -> Outcome:
        assert verdict
        return (await refereed([verdict]))[0]

    return [
        Lane(lambda post, verdict: not verdict and is_slow(post, settings), alone, PICTURES_AT_ONCE),
        Lane(lambda post, verdict: not verdict and len(post.text) > LONG_TEXT, alone),
        # The referee bounds its own calls and queue, and turns the rest away.
        Lane(lambda post, verdict: isinstance(verdict, Doubtful), referee, width=sys.maxsize),
    ]
