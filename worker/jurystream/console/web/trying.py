"""The box for trying a comment. The models are opened on first use, since nothing else here needs them."""

import asyncio

from jurystream.errors import JurystreamError
from jurystream.messages import Post, Verdict
from jurystream.moderation.moderator import Moderator
from jurystream.settings import Settings

PATIENCE = 60  # seconds


class Trying:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._turn = settings, asyncio.Lock()
        self._opening: asyncio.Task[Moderator] | None = None

    async def judge(self, post: Post) -> Verdict:
        try:
            async with asyncio.timeout(PATIENCE), self._turn:
                [verdict] = await (await self._moderator()).judge_async([post])
                return verdict
        except TimeoutError:
            raise JurystreamError("the models are still loading, or busy") from None
        except ImportError:
            raise JurystreamError("the console has no models: set JURYSTREAM_TRITON") from None

    async def _moderator(self) -> Moderator:
        if not self._opening or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.create_task(
                asyncio.to_thread(lambda: Moderator.of(self.settings).__enter__())
            )
        return await asyncio.shield(self._opening)

    async def close(self, _: object) -> None:
        if self._opening and self._opening.done() and not self._opening.exception():
            await self._opening.result().__aexit__()
