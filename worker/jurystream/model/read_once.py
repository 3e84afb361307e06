"""A bundle's encoders, with a memory: no text goes through one of them twice."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from jurystream.model.bundle import Bundle
from jurystream.model.readout import Infer, Readout, in_chunks, passages_in, slices_of


class ReadOnce:
    """For one batch of posts, and one caller at a time."""

    def __init__(self, bundle: Bundle, infer: Infer) -> None:
        self.encoders, self.infer = bundle.models, infer
        self._rows: dict[str, dict[str, range]] = defaultdict(dict)  # by model and text
        self._readouts: dict[str, Readout] = {}

    async def __call__(self, model: str, posts: Sequence[Sequence[str]]) -> Readout:
        """A row for each passage of each text, in order. The texts are given post by post."""
        pooling, rows = self.encoders[model].pooling, self._rows[model]
        sliced = [[part for text in post for part in slices_of(text, pooling)] for post in posts]
        # A long post goes a slice at a time, so that other callers' posts get between.
        long = [sum(map(len, parts)) > 2 * pooling.slice for parts in sliced]
        for is_long, limit in ((False, math.inf), (True, pooling.slice)):
            parts = (
                part for post, size in zip(sliced, long, strict=True) if size == is_long for part in post
            )
            await self._read(model, [part for part in dict.fromkeys(parts) if part not in rows], limit)
        wanted = np.array([row for post in sliced for part in post for row in rows[part]], int)
        return Readout(*(column[wanted] for column in self._readouts[model]))

    async def _read(self, model: str, texts: Sequence[str], limit: float) -> None:
        if not texts:
            return
        new = [await self.infer(model, chunk) for chunk in in_chunks(texts, lambda: limit, len(texts))]
        old = [self._readouts[model]] if model in self._readouts else []
        row = sum(len(each.logits) for each in old)
        for text in texts:
            self._rows[model][text] = range(row, row := row + passages_in(text))
        self._readouts[model] = Readout.join(old + new)
