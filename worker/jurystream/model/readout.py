"""What an encoder returns for a batch of texts."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from jurystream.model.manifest import Pooling, Stage

MAX_BATCH = 512  # texts in one Triton request, and in one of its dynamic batches
Text = TypeVar("Text")


class Readout(NamedTuple):
    logits: np.ndarray  # text × logit, all heads side by side
    strength: np.ndarray  # text × 1
    evidence: (
        np.ndarray
    )  # text × 2: the strongest passage, and a neighbour that also counts or the same again

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def merge(self, owners: np.ndarray, sharpness: float) -> "Readout":
        """One row for each text, from rows for its parts. Merging in steps gives the same as at once."""
        order = np.lexsort((-self.strength[:, 0], owners))
        logits, strength, owners = self.logits[order], self.strength[order], owners[order]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        weights = np.exp(sharpness * (strength - strength[starts][owners]))
        mass = np.add.reduceat(weights, starts)
        return Readout(
            np.add.reduceat(weights * logits, starts) / mass,
            strength[starts] + np.log(mass) / sharpness,
            self.evidence[order[starts]],
        )


Infer = Callable[[str, Sequence[str]], Awaitable[Readout]]  # a model's name, and prepared texts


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


async def read_whole(infer: Infer, model: str, texts: Sequence[str], pooling: Pooling) -> Readout:
    """A long text goes in slices, one at a time, so that other posts get in between."""
    usual = [index for index, text in enumerate(texts) if len(text) <= pooling.slice]
    long = [index for index, text in enumerate(texts) if len(text) > pooling.slice]
    parts = [await infer(model, [texts[index] for index in usual])] if usual else []
    for index in long:
        slices, passages = [], 0
        for lines in in_chunks(texts[index].split("\n"), lambda: pooling.slice, len(texts[index])):
            part = await infer(model, ["\n".join(lines)])
            slices.append(part._replace(evidence=part.evidence + passages))
            passages += len(lines)
        parts.append(Readout.join(slices).merge(np.zeros(len(slices), int), pooling.window_sharpness))
    order = np.argsort(usual + long)
    return Readout(*(column[order] for column in Readout.join(parts)))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def probabilities(logits: np.ndarray, stage: Stage, scale: float = 1, shift: float = 0) -> np.ndarray:
    """Text × head × label. `shift` moves the odds of every answer but the first, the harmless one."""
    heads = scale * logits.reshape(len(logits), 1 + len(stage.annotators), len(stage.labels)).astype(float)
    heads[..., 1:] += shift
    return sigmoid(heads) if stage.multi_label else softmax(heads)
