"""A linear model of character n-grams. The strongest passage decides, so padding hides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load

from jurystream.model.manifest import Ngrams
from jurystream.model.readout import Readout

# The hash is part of the bundle format.
STEP, MIX = np.uint32(0x01000193), np.uint32(0x9E3779B1)


class Features(NamedTuple):
    rows: np.ndarray  # length × character: the table's row for the n-gram that starts there, or 0 for none
    starts: np.ndarray  # each passage's first character
    scale: np.ndarray  # for each passage: so that a long one does not gain from its length alone
    firsts: np.ndarray  # each text's first passage


def features(texts: Sequence[str], spec: Ngrams) -> Features:
    """Texts have one passage a line. No n-gram reaches from one passage into the next."""
    joined = " " + "\n".join(texts).casefold().replace("\n", " \n ") + " " + "\n" * max(spec.ngrams)
    codes = np.frombuffer(joined.encode("utf-32-le", "replace"), np.uint32)
    size = len(codes) - max(spec.ngrams) + 1
    within = codes != ord("\n")
    hashes, whole, rows = np.ones(size, np.uint32), np.ones(size, bool), []
    for length in range(1, max(spec.ngrams) + 1):
        hashes = hashes * STEP ^ codes[length - 1 : length - 1 + size]
        whole &= within[length - 1 : length - 1 + size]
        if length in spec.ngrams:
            rows.append((hashes * MIX >> np.uint32(32 - spec.bits)) * whole)
    edges = np.r_[0, np.flatnonzero(~within[:size]) + 1]
    firsts = np.cumsum([0, *(text.count("\n") + 1 for text in texts[:-1])])
    return Features(np.array(rows), edges[:-1], np.diff(edges).astype(np.float32) ** -0.5, firsts)


@dataclass(frozen=True)
class NgramModel:
    """Each passage gets one number, its strength. All heads read their logits from that."""

    spec: Ngrams
    table: np.ndarray  # one weight a row. Row 0 holds 0
    slopes: np.ndarray  # one for each logit
    intercepts: np.ndarray

    @classmethod
    def load(cls, spec: Ngrams, weights: bytes) -> Self:
        tensors = load(weights)
        return cls(spec, tensors["table"].astype(np.float32), tensors["slopes"], tensors["intercepts"])

    def read(self, texts: Sequence[str]) -> Readout:
        found = features(texts, self.spec)
        strengths = np.add.reduceat(self.table.take(found.rows).sum(0), found.starts) * found.scale
        owners = np.repeat(np.arange(len(texts)), np.diff(found.firsts, append=len(strengths)))
        best = np.lexsort((-strengths, owners))[found.firsts]
        strength, passage = strengths[best, None], best - found.firsts
        return Readout(strength * self.slopes + self.intercepts, strength, np.c_[passage, passage])
