"""Texts in, logits out, in the fastest precision that agrees with fp32."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jurystream.model.bundle import BundleError
from jurystream.model.manifest import Encoder, SecondLook
from jurystream.model.readout import Readout, probabilities
from jurystream_engine.gpu import Device
from jurystream_engine.runners import Runner, candidates
from jurystream_engine.vocabulary import Vocabulary
from jurystream_engine.windows import Reader, Window, pad

# Probabilities must stay within 0.02 of fp32. A few probes show less than the worst case, hence less here.
PROBE_TOLERANCE = 0.015


class Engine:
    def __init__(self, encoder: Encoder, vocabulary: Vocabulary, runner: Runner) -> None:
        self.encoder = encoder
        self.reader = Reader(vocabulary, encoder)
        self.pooling = encoder.pooling
        self.runner = runner

    @classmethod
    def load(cls, compiled: Path, threads: int = 0, device: Device = "auto") -> Self:
        """Try this machine's runners from the fastest down. The check also warms the winner up."""
        about = json.loads((compiled / "encoder.json").read_text())
        encoder = Encoder.model_validate(about["encoder"])
        vocabulary = Vocabulary.load(compiled)
        for start in candidates(compiled, encoder, threads, device):
            try:
                engine = cls(encoder, vocabulary, start())
                change = np.abs(engine.probabilities(about["probes"]) - about["fp32"]).max()
            except RuntimeError as error:
                print(f"{encoder.name}: a runner failed: {error}", file=sys.stderr)
                continue
            if change <= PROBE_TOLERANCE:
                return engine
            print(f"{encoder.name}: {engine.runner.name} is {change:.3f} off fp32", file=sys.stderr)
        raise BundleError(f"no runner reproduces {encoder.name}: delete {compiled} to compile it again")

    def read(self, texts: Sequence[str], second_look: bool = True) -> Readout:
        """Read each text in context, then its suspect passages alone, so that padding cannot hide them."""
        look = self.pooling.second_look
        windows, weights, rows = self._run(self.reader.windows(texts))
        whole = rows.merge(np.array([window.post for window in windows]), self.pooling.window_sharpness)
        suspects = {
            (window.post, passage)
            for window, shares, strength in zip(windows, weights, rows.strength[:, 0], strict=True)
            if second_look and strength >= look.suspect_from
            for passage in _suspects(window, shares, look)
        }
        return self._second_look(texts, whole, sorted(suspects)) if suspects else whole

    def _second_look(self, texts: Sequence[str], whole: Readout, suspects: list[tuple[int, int]]) -> Readout:
        """Move a text's logits towards a passage's own, by as much as context took without excuse."""
        lines = {post: texts[post].split("\n") for post in {post for post, _ in suspects}}
        windows, _, alone = self._run(self.reader.windows([lines[post][at] for post, at in suspects]))
        posts, passages = np.array([suspects[window.post] for window in windows], np.int32).T
        excuse = self.pooling.second_look.excuse
        excused = excuse / np.maximum(alone.strength - whole.strength[posts], excuse)
        raised = Readout(
            alone.logits + excused * (whole.logits[posts] - alone.logits),
            alone.strength - excuse,
            np.c_[passages, passages],
        )
        return Readout.join([whole, raised]).merge(np.r_[: len(texts), posts], self.pooling.window_sharpness)

    def _run(self, unsorted: list[Window]) -> tuple[list[Window], list[list[float]], Readout]:
        """The windows in the order that they ran, the weights of their pieces, and a row for each."""
        windows: list[Window] = []
        weights: list[list[float]] = []
        logits, strengths = [], []
        for batch in self.runner.batches(unsorted):
            batch_logits, batch_strengths, batch_weights = self.runner(pad(batch))
            windows += batch
            weights += batch_weights.tolist()
            logits.append(batch_logits)
            strengths.append(batch_strengths)
        evidence = np.array(
            [_evidence(*pair, self.pooling.neighbour) for pair in zip(windows, weights, strict=True)],
            np.int32,
        )
        return windows, weights, Readout(np.concatenate(logits), np.concatenate(strengths)[:, None], evidence)

    def probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """Every probability of every head, side by side."""
        logits = self.encoder.split(self.read(texts).logits)
        heads = [probabilities(logits[stage.name], stage) for stage in self.encoder.stages]
        return np.concatenate([head.reshape(len(texts), -1) for head in heads], axis=1)


def _suspects(window: Window, weights: list[float], look: SecondLook) -> list[int]:
    """The strongest passage or two, where most of the window is other text."""
    best, *others = sorted(range(len(window.passages)), key=weights.__getitem__, reverse=True)
    pieces = [best, *(piece for piece in others[:1] if weights[piece] >= look.runner_up)]
    most = look.most_of_window * sum(window.lengths)
    return [window.passages[piece] for piece in pieces if window.lengths[piece] <= most]


def _evidence(window: Window, weights: list[float], neighbour: float) -> tuple[int, int]:
    """The strongest passage, with a neighbour that weighs nearly as much."""
    pieces = range(len(window.passages))
    best = max(pieces, key=weights.__getitem__)
    near = [piece for piece in pieces if abs(piece - best) == 1 and weights[piece] >= neighbour]
    return window.passages[best], window.passages[max(near, key=weights.__getitem__, default=best)]
