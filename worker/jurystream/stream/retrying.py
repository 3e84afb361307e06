"""Why did a batch fail? Wait out an outage, isolate a post that breaks the model, stop on a fault of ours."""

import asyncio
import logging
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from jurystream.backends.triton import LONG_TEXT, Triton, TritonError
from jurystream.errors import JurystreamError
from jurystream.logs import fields
from jurystream.messages import Post, Source, Verdict
from jurystream.model.manifest import SEXISM
from jurystream.moderation.moderator import Moderator
from jurystream.pictures.shown import is_slow
from jurystream.settings import Settings

STRIKES = 3
CONTROL = "one two three\n"
CONTROL_PICTURE = "none"  # in base64. Triton's model has to be up to refuse it

Entry = tuple[Post, Source]
log = logging.getLogger(__name__)


class ControlFailedError(JurystreamError):
    """Any post would fail, so none is to blame."""


class RetryingModerator:
    def __init__(self, triton: Triton, settings: Settings) -> None:
        self.triton, self.settings = triton, settings
        self.moderator = Moderator.on(triton, settings)
        self.outage: str | None = None
        # One batch at a time is taken apart, and no other starts meanwhile, so that blame falls right.
        self._inquiry = asyncio.Lock()

    async def __call__(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """For each post its verdict, or the cause for its dead letter."""
        if not entries:
            return []
        async with self._inquiry:
            pass
        try:
            return await self.moderator.judge_entries(entries)
        except Exception as error:
            log.warning("a batch failed", extra=fields(posts=len(entries), cause=_cause(error)))
        async with self._inquiry:
            try:
                return await self._inquire(entries)
            finally:
                self.outage = None

    async def _inquire(self, entries: Sequence[Entry]) -> Sequence[Verdict | str]:
        """Halve a batch until one post fails by itself, again and again, where harmless posts pass."""
        size = min(len(entries[0][0].text), LONG_TEXT) if len(entries) == 1 else 0
        control = CONTROL * (size // len(CONTROL) + 1)
        for attempt in count(1):
            await self._until_healthy(control)
            try:
                verdicts = await self.moderator.judge_entries(entries)
            except Exception as error:
                cause = _cause(error)
                log.debug("posts failed a healthy model", exc_info=True, extra=fields(posts=len(entries)))
            else:
                return self._back(verdicts)
            if len(entries) > 1:
                break
            if attempt >= STRIKES and await self._controls_pass(control, *entries[0]):
                return self._back([f"scoring failed on this post {attempt} times: {cause}"])
        half = len(entries) // 2
        return [*await self._inquire(entries[:half]), *await self._inquire(entries[half:])]

    @cached_property
    def _thorough(self) -> Moderator:
        """Takes even a harmless post the whole way: past every gate, and on to evidence and a hold."""
        always = {"*": 0.0}
        changes = {"screen": False, "act_on": [SEXISM], "review_from": always, "hold_from": always}
        return Moderator.on(self.triton, self.settings.but(**changes).without_referee())

    async def _controls_pass(self, text: str, failing: Post, source: Source) -> bool:
        """Whether a harmless text of the post's size passes along the post's path."""
        known, declared = list(self.moderator.describe()), (failing.lang or "")[:2].lower()
        languages = [declared] if declared in known else [*known, None]
        image = CONTROL_PICTURE if is_slow(failing, self.settings) else None
        controls = [
            (Post(id="control", text=text, lang=lang, format=failing.format, image=image), source)
            for lang in languages
        ]
        await self._until_healthy(text)
        try:
            await self.moderator.judge_entries(controls)
            await self._thorough.judge_entries(controls)
        except TritonError as error:
            await self._wait(error)
            return False
        except Exception as error:
            raise ControlFailedError(
                f"a harmless {source} post fails too, with {type(error).__name__}, so no post is to blame: "
                "check the bundles and the settings"
            ) from error
        return True

    async def _until_healthy(self, control: str) -> None:
        while True:
            try:
                return await self.triton.probe(self.moderator.models, control)
            except TritonError as error:
                await self._wait(error)

    async def _wait(self, error: TritonError) -> None:
        if not self.outage:
            log.warning("waiting for Triton", extra=fields(cause=str(error)))
        self.outage = str(error)
        await asyncio.sleep(1)

    def _back(self, outcomes: Sequence[Verdict | str]) -> Sequence[Verdict | str]:
        if self.outage:
            log.info("Triton is back")
        self.outage = None
        return outcomes


def _cause(error: Exception) -> str:
    return str(error)[:300] if isinstance(error, TritonError) else type(error).__name__
