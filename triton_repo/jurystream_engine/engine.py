"""Texts in, logits out, in the fastest precision that agrees with fp32."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jurystream.model.bundle import BundleError
from jurystream.model.manifest import Encoder
from jurystream.model.readout import Readout, passages_in, probabilities
from jurystream_engine.gpu import Device, blame_the_gpu
from jurystream_engine.runners import Runner, candidates
from jurystream_engine.vocabulary import Vocabulary
from jurystream_engine.windows import Reader, pad

PROBE_TOLERANCE = 0.015  # how far a probe's probabilities may be from fp32


class Engine:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary, runner: Runner) -> None:
        self.encoder = encoder
        self.reader = Reader(vocabulary, encoder)
        self.pooling = encoder.pooling
        self.runner = runner

    @classmethod
    def load(cls, compiled: Path, threads: int = 0, device: Device = "auto") -> Self:
        """Try this machine's runners from the fastest down. The check also warms the winner up."""
        damaged = f"delete {compiled} to compile it again"
        try:
            about = json.loads((compiled / "encoder.json").read_text())
            encoder, probes, wanted = Encoder.model_validate(about["encoder"]), about["probes"], about["fp32"]
            vocabulary = Vocabulary.load(compiled)
        except Exception as error:  # tokenizers raises no narrower type
            raise BundleError(f"a compiled model gave {type(error).__name__}: {damaged}") from error
        engine: Self | None
        failure = ""
        for start in candidates(compiled, encoder, threads, device):
            try:
                engine = cls(encoder, vocabulary, start())
                if (change := np.abs(engine.probabilities(probes) - wanted).max()) <= PROBE_TOLERANCE:
                    return engine
                failure = f"{engine.runner.name} is {change:.3f} off fp32"
            except Exception as error:
                failure = f"{type(error).__name__}: {error}"
            print(f"{encoder.name}: a runner failed: {failure}", file=sys.stderr)
            engine = None  # its memory is needed for the next
        blame_the_gpu(failure)
        raise BundleError(f"no runner reproduces {encoder.name}: {damaged}")

    def read(self, texts: Sequence[str]) -> Readout:
        """A row for each passage, as it reads among the other passages of its text."""
        firsts = np.cumsum([0, *map(passages_in, texts)]).tolist()
        rows, parts = [], []
        for windows in self.runner.batches(self.reader.windows(texts)):
            logits, strengths = self.runner(pad(windows))
            filled = np.arange(strengths.shape[1]) < np.array([[len(each.passages)] for each in windows])
            parts.append(Readout(logits[filled], self._weights(strengths, filled)[filled][:, None]))
            rows += [firsts[window.post] + passage for window in windows for passage in window.passages]
        order = np.argsort(rows, kind="stable")
        pieces = Readout(*(column[order] for column in Readout.join(parts)))
        return pieces.merged(np.bincount(rows))  # a passage that overflows a window has several pieces

    def _weights(self, strengths: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """A piece counts as much as it does in its window, times what that window counts in the post."""
        sharp = np.where(filled, self.pooling.passage_sharpness * strengths, -np.inf)
        within = sharp - np.logaddexp.reduce(sharp, 1, keepdims=True)
        return within + self.pooling.window_sharpness * (np.exp(within) * strengths).sum(1, keepdims=True)

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """For each passage, every probability of every head, side by side."""
        logits = self.encoder.split(self.read(texts).logits)
        heads = [probabilities(logits[stage.name], stage) for stage in self.encoder.stages]
        return np.concatenate([head.reshape(len(head), -1) for head in heads], axis=1)
