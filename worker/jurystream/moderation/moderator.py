"""The one way from posts to verdicts: for Python programs, the worker, HTTP and every command."""

from collections.abc import Sequence
from typing import Self

from jurystream.backends.triton import Triton
from jurystream.messages import Post, Source, Verdict
from jurystream.moderation.judge import Judge
from jurystream.settings.judging import JudgingSettings

Entry = tuple[Post, Source]


class Moderator:
    @classmethod
    def on(cls, backend: Triton, settings: JudgingSettings) -> Self:
        """A moderator on a backend that the caller opens, checks and closes."""
        moderator = cls()
        moderator.bundles = settings.open_bundles()
        moderator._judge = Judge(settings, moderator.bundles, backend.infer)
        return moderator

    @property
    def models(self) -> list[str]:
        """The names of the backend's models that it calls."""
        return [model for bundle in self.bundles for model in bundle.models]

    @property
    def kinds(self) -> list[str]:
        """The keys of a verdict's `kinds`. Empty unless the deciding bundle gives them."""
        return []

    def describe(self) -> dict[str, str]:
        """What judges each language, for a log."""
        return {lang: court.model for lang, court in self._judge.courts.items()}

    async def judge_entries(self, entries: Sequence[Entry]) -> list[Verdict]:
        """A verdict for each post with its source, in order."""
        return await self._judge(entries)
