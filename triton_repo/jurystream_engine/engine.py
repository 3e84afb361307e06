"""Texts in, logits out, in the fastest precision that agrees with fp32."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from jurystream.bundle import BundleError, Encoder
from jurystream.readout import Readout, probabilities
from jurystream_engine.runners import Runner, candidates
from jurystream_engine.windows import Reader, Window, by_length, pad

# Probabilities must stay within 0.02 of fp32. A few probes show less than the worst case, hence less here.
PROBE_TOLERANCE = 0.015
SECOND_PASSAGE = 0.3  # the weight from which a neighbour joins the evidence


class Engine:
    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, runner: Runner) -> None:
        self.encoder = encoder
        self.reader = Reader(tokenizer, encoder.window)
        self.runner = runner

    @classmethod
    def load(cls, compiled: Path, threads: int = 0) -> Self:
        """Try this machine's runners from the fastest down. The check also warms the winner up."""
        about = json.loads((compiled / "encoder.json").read_text())
        encoder = Encoder.model_validate(about["encoder"])
        tokenizer = Tokenizer.from_file(str(compiled / "tokenizer.json"))
        for start in candidates(compiled, encoder, threads):
            try:
                engine = cls(encoder, tokenizer, start())
                change = np.abs(engine.probabilities(about["probes"]) - about["fp32"]).max()
            except RuntimeError as error:
                print(f"{encoder.name}: a runner failed: {error}", file=sys.stderr)
                continue
            if change <= PROBE_TOLERANCE:
                return engine
            print(f"{encoder.name}: {engine.runner.name} is {change:.3f} off fp32", file=sys.stderr)
        raise BundleError(f"no runner reproduces {encoder.name}: delete {compiled} to compile it again")

    def read(self, texts: Sequence[str]) -> Readout:
        windows: list[Window] = []
        evidence: list[tuple[int, int]] = []
        logits, strengths = [], []
        for batch in by_length(self.reader.windows(texts), self.runner.budget, self.runner.waste):
            batch_logits, batch_strengths, weights = self.runner(pad(batch))
            windows += batch
            logits.append(batch_logits)
            strengths.append(batch_strengths)
            evidence += map(_evidence, batch, weights.tolist())
        parts = Readout(
            np.concatenate(logits), np.concatenate(strengths)[:, None], np.array(evidence, np.int32)
        )
        return parts.merge(np.array([window.post for window in windows]))

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """Every probability of every head, side by side."""
        logits = self.encoder.split(self.read(texts).logits)
        heads = [probabilities(logits[stage.name], stage) for stage in self.encoder.stages]
        return np.concatenate([head.reshape(len(texts), -1) for head in heads], axis=1)


def _evidence(window: Window, weights: list[float]) -> tuple[int, int]:
    """The strongest passage, with a neighbour that weighs nearly as much."""
    pieces = range(len(window.passages))
    best = max(pieces, key=weights.__getitem__)
    near = [piece for piece in pieces if abs(piece - best) == 1 and weights[piece] >= SECOND_PASSAGE]
    return window.passages[best], window.passages[max(near, key=weights.__getitem__, default=best)]
