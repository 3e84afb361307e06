"""The encoders in this process, with no server. It needs the `engine` extra."""

import asyncio
import importlib.util
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from typing import TYPE_CHECKING

import numpy as np

from jurystream.errors import JurystreamError
from jurystream.model.bundle import Bundle
from jurystream.model.readout import Readout
from jurystream.model.sight import Sight
from jurystream.settings.judging import JudgingSettings
from jurystream_engine.pictures.recogniser import Recogniser

if TYPE_CHECKING:
    from jurystream_engine.engine import Engine

ENGINE_EXTRA = ("openvino", "sentencepiece", "tokenizers", "torch", "transformers")


class InProcess:
    def __init__(
        self, engines: dict[str, "Engine"], thread: ThreadPoolExecutor, recogniser: Recogniser
    ) -> None:
        self.engines, self.thread, self.recogniser = engines, thread, recogniser

    @classmethod
    @asynccontextmanager
    async def load(cls, bundles: Sequence[Bundle], settings: JudgingSettings) -> AsyncIterator["InProcess"]:
        if missing := [name for name in ENGINE_EXTRA if not importlib.util.find_spec(name)]:
            raise JurystreamError(
                f"judging in this process needs {missing[0]}: install jurystream with its [engine] extra, "
                'or give triton="host:port"'
            )
        from jurystream_engine.engine import Engine
        from jurystream_engine.repository import compile_bundles

        compiled = compile_bundles(bundles, settings.cache_dir)
        engines = {
            model: Engine.load(folder, settings.threads, settings.device)
            for model, folder in compiled.items()
        }
        with (
            ThreadPoolExecutor(1, "jurystream-engine") as thread,  # one pass at a time uses all the cores
            closing(Recogniser(settings.threads)) as recogniser,
        ):
            yield cls(engines, thread, recogniser)

    async def look(self, picture: bytes) -> Sight:
        return await asyncio.wrap_future(self.recogniser.submit(picture))

    async def infer(self, model: str, texts: Sequence[str]) -> Readout:
        try:
            readout = await asyncio.wrap_future(self.thread.submit(self.engines[model].read, texts))
        except Exception as error:  # the type alone: its message may quote the post
            raise JurystreamError(f"the model {model} raised {type(error).__name__}") from None
        if not np.isfinite(readout.logits).all():
            raise JurystreamError(f"the model {model} gave a number that is not finite")
        return readout
