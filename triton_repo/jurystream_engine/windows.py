"""From prepared text to token windows, and from windows to padded batches."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from jurystream.model.manifest import Encoder
from jurystream_engine.vocabulary import Vocabulary

SHOUTED = regex.compile(r"\b\p{L}+?\p{Lu}\p{L}*+")
FINAL_STOP = regex.compile(r"(?<=[^.\n])\.\Z")


class Window(NamedTuple):
    post: int
    ids: list[int]
    passages: list[int]  # which of the post's passages each piece belongs to
    lengths: list[int]  # tokens in each piece


class Batch(NamedTuple):
    input_ids: np.ndarray  # window × token
    attention_mask: np.ndarray  # window × token
    pieces: np.ndarray  # window × piece × token: a row averages one piece's tokens


class Reader:
    def __init__(self, vocabulary: Vocabulary, encoder: Encoder) -> None:
        self.vocabulary = vocabulary
        self.room = encoder.window - 2
        self.final_stop = encoder.pooling.final_stop
        self.opening, self.closing = vocabulary.opening, vocabulary.closing
        self._usual_case = lru_cache(maxsize=50_000)(self._commonest_spelling)

    def _commonest_spelling(self, word: str) -> str:
        """Of FRAUEN, Frauen and frauen, the one that the vocabulary knows best."""

        def rarity(spelling: str) -> tuple[int, int]:
            [ids] = self.vocabulary.ids([spelling])
            return len(ids), sum(ids)

        return min((word.lower(), word.capitalize(), word), key=rarity)

    def _recase(self, match: regex.Match) -> str:
        word = self._usual_case(match[0])
        return word[0].upper() + word[1:] if match.start() == 0 else word

    def windows(self, texts: Sequence[str]) -> list[Window]:
        """Every token of every text, in windows of whole passages. Each text has at least one."""
        posts = [(text if self.final_stop else FINAL_STOP.sub("", text)).split("\n") for text in texts]
        lines = [SHOUTED.sub(self._recase, line) for post in posts for line in post]
        encoded = iter(self.vocabulary.ids(lines))
        return [
            window
            for index, post in enumerate(posts)
            for window in self._pack(index, [next(encoded) or [self.closing] for _ in post])
        ]

    def _pack(self, post: int, passages: list[list[int]]) -> Iterator[Window]:
        total = sum(map(len, passages))
        even = total / -(-total // self.room)  # windows of like size leave no stub without context
        window = Window(post, [self.opening], [], [])
        for index, ids in enumerate(passages):
            for start in range(0, len(ids), self.room):
                piece = ids[start : start + self.room]
                held = len(window.ids) - 1
                if held >= even or held + len(piece) > self.room:
                    yield window._replace(ids=[*window.ids, self.closing])
                    window = Window(post, [self.opening], [], [])
                window.ids.extend(piece)
                window.passages.append(index)
                window.lengths.append(len(piece))
        yield window._replace(ids=[*window.ids, self.closing])


def pad(windows: Sequence[Window]) -> Batch:
    tokens = max(len(window.ids) for window in windows)
    batch = Batch(
        np.zeros((len(windows), tokens), np.int64),
        np.zeros((len(windows), tokens), np.int64),
        np.zeros((len(windows), max(len(window.lengths) for window in windows), tokens), np.float32),
    )
    for row, window in enumerate(windows):
        batch.input_ids[row, : len(window.ids)] = window.ids
        batch.attention_mask[row, : len(window.ids)] = 1
        start = 1
        for piece, length in enumerate(window.lengths):
            batch.pieces[row, piece, start : start + length] = 1 / length
            start += length
    return batch


def by_length(windows: Sequence[Window], budget: int, waste: int) -> Iterator[list[Window]]:
    """Length-sorted batches of at most `budget` tokens, of which at most `waste` are padding."""
    batch: list[Window] = []
    held = 0
    for window in sorted(windows, key=lambda window: len(window.ids)):
        size = len(window.ids)
        if batch and (size * (len(batch) + 1) > budget or size * len(batch) - held > waste):
            yield batch
            batch, held = [], 0
        batch.append(window)
        held += size
    if batch:
        yield batch
