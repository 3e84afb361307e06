"""What an encoder returns for a batch of texts."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from jurystream.model.bundle import Stage

MAX_BATCH = 512  # texts in one Triton request, and in one of its dynamic batches
# The strongest window decides. Near-ties blend, so that rounding cannot flip a verdict between two windows.
WINDOW_SHARPNESS = 6.0


class Readout(NamedTuple):
    logits: np.ndarray  # text × logit, all heads side by side
    strength: np.ndarray  # text × 1
    evidence: (
        np.ndarray
    )  # text × 2: the strongest passage, and a neighbour that also counts or the same again

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def merge(self, owners: np.ndarray) -> "Readout":
        """One row for each text, from rows for its parts. Merging in steps gives the same as at once."""
        order = np.lexsort((-self.strength[:, 0], owners))
        logits, strength, owners = self.logits[order], self.strength[order], owners[order]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        weights = np.exp(WINDOW_SHARPNESS * (strength - strength[starts][owners]))
        mass = np.add.reduceat(weights, starts)
        return Readout(
            np.add.reduceat(weights * logits, starts) / mass,
            strength[starts] + np.log(mass) / WINDOW_SHARPNESS,
            self.evidence[order[starts]],
        )


Infer = Callable[[str, Sequence[str]], Awaitable[Readout]]  # a model's name, and prepared texts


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
