"""What an encoder returns: every head's logits for every passage of the texts that it was given."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from jurystream.model.manifest import Pooling, Stage

MAX_BATCH = 512  # texts in one Triton request, and in one of its dynamic batches
Text = TypeVar("Text")


class Readout(NamedTuple):
    """A text has one passage a line, and each passage has a row here."""

    logits: np.ndarray  # passage × logit, all heads side by side
    weights: np.ndarray  # passage × 1: the logarithm of how much it counts in its post

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def by_text(self, texts: Sequence[str]) -> list["Readout"]:
        edges = np.cumsum([0, *map(passages_in, texts)]).tolist()
        return [Readout(self.logits[a:b], self.weights[a:b]) for a, b in pairwise(edges)]

    def merged(self, counts: Sequence[int] | np.ndarray) -> "Readout":
        """One row for each run of so many rows: their weighted mean, and the sum of their weights."""
        starts = np.cumsum(counts) - counts
        most = np.maximum.reduceat(self.weights, starts)
        weights = np.exp(self.weights - np.repeat(most, counts, 0))
        mass = np.add.reduceat(weights, starts)
        return Readout(np.add.reduceat(weights * self.logits, starts) / mass, most + np.log(mass))


Infer = Callable[[str, Sequence[str]], Awaitable[Readout]]  # a model's name, and prepared texts


def passages_in(text: str) -> int:
    return text.count("\n") + 1


def in_chunks(
    texts: Sequence[Text], characters: Callable[[], float], count: int, length: Callable[[Any], int] = len
) -> Iterator[list[Text]]:
    """Consecutive texts, in chunks within both limits. A text above the first is a chunk by itself."""
    chunk: list[Text] = []
    size = 0
    for text in texts:
        if chunk and (size + length(text) > characters() or len(chunk) == count):
            yield chunk
            chunk, size = [], 0
        chunk.append(text)
        size += length(text)
    if chunk:
        yield chunk


def slices_of(text: str, pooling: Pooling) -> list[str]:
    """The runs of passages that an encoder is given together."""
    if pooling.alone:
        return text.split("\n")
    if len(text) <= pooling.slice:
        return [text]
    return ["\n".join(lines) for lines in in_chunks(text.split("\n"), lambda: pooling.slice, len(text))]


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def probabilities(logits: np.ndarray, stage: Stage, scale: float = 1, shift: float = 0) -> np.ndarray:
    """Row × head × label. `shift` moves the odds of every answer but the first, the harmless one."""
    heads = scale * logits.reshape(len(logits), 1 + len(stage.annotators), len(stage.labels)).astype(float)
    heads[..., 1:] += shift
    return sigmoid(heads) if stage.multi_label else softmax(heads)
