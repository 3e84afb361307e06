"""Keep a backlog out of the way of live requests.

Triton takes requests in order, and does not interrupt a pass. So while live requests are about, a model
reports how long each pass took. All other requests then shrink until a pass is short, and wait their turn
here, where they hold nobody up.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar

import numpy as np

from jurystream.model.readout import MAX_BATCH, in_chunks

LIVE = ContextVar("live", default=False)  # a task sets it when somebody waits for its answer
SHORT_PASS = 0.008  # seconds
FIRST_REQUEST = 1000  # characters
LARGEST_REQUEST = 64_000
FAST = 8000  # characters in a short pass. A model as fast as this would idle between single requests


class Pace:
    """How much text to send to one model at a time."""

    def __init__(self) -> None:
        self.characters: float = FIRST_REQUEST
        self._turn = asyncio.Lock()

    def turn(self) -> AbstractAsyncContextManager[None]:
        return nullcontext() if LIVE.get() or self.characters >= FAST else self._turn

    def requests(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Each is cut when it is asked for, so it follows what `note` has learnt from the one before."""
        return in_chunks(texts, lambda: LARGEST_REQUEST if LIVE.get() else self.characters, MAX_BATCH)

    def note(self, texts: Sequence[str], seconds: np.ndarray | None) -> None:
        """A pass that held other workers' requests too was longer for it, so they all shrink alike."""
        if seconds is None or not (taken := float(seconds.max())):
            self.characters = LARGEST_REQUEST
        elif not LIVE.get():
            fitting = min(sum(map(len, texts)) * SHORT_PASS / taken, LARGEST_REQUEST)
            # A short pass over a small request says nothing against larger ones, unless they are untried.
            untried = self.characters == LARGEST_REQUEST
            self.characters = fitting if taken > SHORT_PASS or untried else max(fitting, self.characters)
