"""The one way from posts to verdicts: for Python programs, the worker, HTTP and every command."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

from pydantic import ValidationError

from jurystream.backends.in_process import InProcess
from jurystream.backends.triton import Triton
from jurystream.errors import JurystreamError, describe
from jurystream.logs import fields
from jurystream.messages import SOURCES, MalformedPostError, Post, Source, Verdict
from jurystream.model.readout import Readout
from jurystream.model.sight import Sight
from jurystream.moderation.deciding import ReadPost
from jurystream.moderation.doubts import Doubtful
from jurystream.moderation.reading import attributes_of
from jurystream.moderation.routing import plan_routes
from jurystream.moderation.verdicts import Entry, Observer, judge
from jurystream.referee.client import Referee
from jurystream.schemes.binary import KIND_LABELS, KINDS
from jurystream.settings.judging import JudgingSettings
from jurystream.settings.kinds import SettingsError

__all__ = ["Entry", "Moderator"]

AnyPost = str | Mapping[str, Any] | Post | Entry
Result = TypeVar("Result")
CLOSED = "the Moderator was closed during this call"

log = logging.getLogger(__name__)


class Backend(Protocol):
    async def infer(self, model: str, texts: Sequence[str]) -> Readout: ...

    async def look(self, picture: bytes) -> Sight: ...


class Moderator:
    """Judges posts, in this process or on a Triton server.

        with Moderator(bundles=["open"]) as moderator:
            [verdict] = moderator.judge(["some text"])

    `bundles` are shipped names or folders; the default is all that ship. With `triton="host:port"` the
    encoders run on that server. Further options are settings by their names in lower case, such as `system`,
    `act_on` and `review_from`. The environment's JURYSTREAM_* variables are not read.

    Open it with `with` or `async with`. Any thread or event loop may then call it, but no forked process.
    """

    _process: ClassVar[int | None] = None  # in which one has been opened

    def __init__(
        self, bundles: Sequence[str | Path] = (), *, triton: str | None = None, **options: Any
    ) -> None:
        names = [bundles] if isinstance(bundles, str | Path) else bundles
        names = [str(name.absolute()) if isinstance(name, Path) else name for name in names]
        try:
            self.settings = JudgingSettings(bundle=names, triton=triton, **options)
        except ValidationError as error:
            raise SettingsError(f"bad setting: {describe(error)}") from None
        self.bundles = self.settings.open_bundles()
        self.routes = plan_routes(self.settings, self.bundles)
        self.observer: Observer | None = None  # for trying other thresholds on what each batch read
        self._backend: Backend | None = None
        self._referee: Referee | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closing = threading.RLock()

    @classmethod
    def of(cls, settings: JudgingSettings) -> Self:
        """With those of a command's settings that concern judging."""
        options = {name: getattr(settings, name) for name in JudgingSettings.model_fields}
        return cls(options.pop("bundle"), **options)

    @classmethod
    def on(cls, backend: Backend, settings: JudgingSettings) -> Self:
        """For a server that opens and watches its own backend, and calls `judge_entries` on its own loop."""
        moderator = cls.of(settings)
        moderator._backend, moderator._referee = backend, Referee(settings) if settings.referee_url else None
        return moderator

    def judge(self, posts: Iterable[AnyPost], source: Source = "forum") -> list[Verdict]:
        """A verdict for each post, in order. A post is a text, a dict of a post's fields, or a Post.

        One with no id gets its index. If any post is malformed, or a model fails, this raises a
        JurystreamError and gives no verdicts.
        """
        return _awaited(self._submit(self._in_batches, _entries(posts, source)))

    async def judge_async(self, posts: Iterable[AnyPost], source: Source = "forum") -> list[Verdict]:
        """As `judge`, without blocking the event loop."""
        try:
            return await asyncio.wrap_future(self._submit(self._in_batches, _entries(posts, source)))
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise JurystreamError(CLOSED) from None

    async def judge_entries(
        self, entries: Sequence[Entry], ready: Sequence[ReadPost] = (), meanwhile: Observer | None = None
    ) -> list[Verdict]:
        """One batch through the encoders, on the backend's event loop. `refereed` completes the verdicts."""
        assert self._backend
        infer, look = self._backend.infer, self._backend.look
        return await judge(entries, self.routes, self.settings, infer, look, self.observer, ready, meanwhile)

    async def refereed(
        self, verdicts: Sequence[Verdict], patient: bool = False, deadline: float | None = None
    ) -> list[Verdict]:
        """With the referee's answers on the doubtful ones, as far as it gives them by the deadline."""
        settled = list(verdicts)
        if doubtful := {at: each for at, each in enumerate(settled) if isinstance(each, Doubtful)}:
            assert self._referee
            asks = (each.settled(self._referee, patient, deadline) for each in doubtful.values())
            for at, verdict in zip(doubtful, await asyncio.gather(*asks), strict=True):
                settled[at] = verdict
        return settled

    def without_research_labels(self) -> Self:
        """For callers who want only the deciding bundle's half of a verdict."""
        other = copy(self)
        other.routes = {lang: route._replace(labelling=route.deciding) for lang, route in self.routes.items()}
        return other

    @property
    def models(self) -> list[str]:
        """The names of the backend's models that it calls."""
        return [model for bundle in self.bundles for model in bundle.models]

    @property
    def kinds(self) -> list[str]:
        """The keys of a verdict's `kinds`. Empty unless a deciding bundle gives them."""
        return KIND_LABELS * any(KINDS in route.deciding.bundle.stages for route in self.routes.values())

    @property
    def attributes(self) -> list[str]:
        """The keys of a verdict's `attributes`. Empty unless a deciding bundle gives them."""
        bundles = (route.deciding.bundle for route in self.routes.values())
        return list(dict.fromkeys(name for bundle in bundles for name in attributes_of(bundle)))

    def describe(self) -> dict[str, str]:
        """What judges each language, for a log."""
        return {
            lang: " + ".join(dict.fromkeys([route.deciding.name, route.labelling.name]))
            for lang, route in self.routes.items()
        }

    def log_terms(self) -> None:
        for each in (bundle.manifest for bundle in self.bundles):
            log.info("a bundle's terms", extra=fields(bundle=each.name, terms=each.provenance.terms))

    def __enter__(self) -> Self:
        """The work happens on a thread of its own, so the caller's event loop and signals are untouched."""
        self._refuse_a_fork()
        if self._loop:
            raise JurystreamError("this Moderator is open already")
        Moderator._process = os.getpid()
        self._loop, self._held = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, name="jurystream", daemon=True)
        self._thread.start()
        try:
            self._backend = _awaited(self._submit(self._held.enter_async_context, self._opened_backend()))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._process != os.getpid():  # a forked child has no thread to stop
            return
        with self._closing:
            if not (loop := self._loop):
                return
            closing = self._submit(self._close, None)
            self._loop = None
        closing.result()
        loop.call_soon_threadsafe(loop.stop)
        self._thread.join()
        loop.close()

    async def __aenter__(self) -> Self:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)

    def _submit(self, call: Callable[[Any], Coroutine[Any, Any, Result]], argument: Any) -> Future[Result]:
        self._refuse_a_fork()
        with self._closing:
            if not self._loop:
                raise JurystreamError("open the Moderator first: `with Moderator(...) as moderator:`")
            return asyncio.run_coroutine_threadsafe(call(argument), self._loop)

    def _refuse_a_fork(self) -> None:
        """Neither our thread nor those of gRPC and the engine survive one, so a call would never return."""
        if self._process not in (None, os.getpid()):
            raise JurystreamError(
                "this process was forked after a Moderator had been opened: open it only after the fork, "
                "as in gunicorn's post_fork hook"
            )

    async def _close(self, _: None) -> None:
        """Calls that are still under way end as cancelled."""
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        await self._held.aclose()
        self._backend = None

    @asynccontextmanager
    async def _opened_backend(self) -> AsyncIterator[Backend]:
        if self.settings.referee_url:
            self._referee = Referee(self.settings)
            self._held.push_async_callback(self._referee.close)
        if self.settings.triton:
            async with Triton.connect(self.settings) as triton:
                await triton.check(self.bundles)
                yield triton
        else:
            async with InProcess.load(self.bundles, self.settings) as engines:
                yield engines

    async def _in_batches(self, entries: Sequence[Entry]) -> list[Verdict]:
        size = self.settings.batch_size
        verdicts: list[Verdict] = []
        for start in range(0, len(entries), size):
            first = await self.judge_entries(entries[start : start + size])
            verdicts += await self.refereed(first, patient=True)
        return verdicts


def _awaited(future: Future[Result]) -> Result:
    try:
        return future.result()
    except CancelledError:
        raise JurystreamError(CLOSED) from None
    finally:
        future.cancel()  # after an interrupt


def _entries(posts: Iterable[AnyPost], source: Source) -> list[Entry]:
    if isinstance(posts, str | Mapping | Post):
        raise TypeError("give a list of posts, even for one")
    if source not in SOURCES:
        raise ValueError(f"source must be one of {', '.join(SOURCES)}")
    entries: list[Entry] = []
    for index, post in enumerate(posts):
        match post:
            case (Post() as checked, own) if own in SOURCES:
                entries.append((checked, own))
            case Post():
                entries.append((post, source))
            case _:
                given = {"text": post} if isinstance(post, str) else post
                try:
                    if isinstance(given, Mapping):
                        given = {**given, "id": index if given.get("id") is None else given["id"]}
                    entries.append((Post.of(given), source))
                except MalformedPostError as error:
                    raise MalformedPostError(f"post {index}: {error}") from None
    return entries
