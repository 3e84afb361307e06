"""What the fitted encoders say of held-out posts, kept so that thresholds can be tried at no cost."""

import asyncio
import hashlib
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from jurystream.datasets.item import Item
from jurystream.model.bundle import Bundle, Encoder
from jurystream.model.readout import Readout
from jurystream.model.text import TEXT_VERSION
from jurystream.stages import Case, Stages
from jurystream_engine.engine import Engine
from jurystream_engine.network import load_network
from jurystream_engine.torch_runners import TorchRunner
from jurystream_training.examples import encoder_text
from jurystream_training.fitting import best_device

CHUNK = 256
Answer = TypeVar("Answer")


def hear(encoder: Encoder, folder: Path, items: Sequence[Item]) -> dict[str, np.ndarray]:
    """Each stage's logits, from the weights as exported."""
    texts = [encoder_text(item) for item in items]
    digest = hashlib.sha256(repr((encoder.fingerprint, TEXT_VERSION, texts)).encode()).hexdigest()[:12]
    kept = folder / f"{encoder.name}-{digest}.logits"
    if not kept.exists():
        network, tokenizer = load_network(encoder, folder)
        engine = Engine(encoder, tokenizer, TorchRunner(network, best_device()[0].type))
        starts = tqdm(
            range(0, len(texts), CHUNK), f"{encoder.name}: scoring {len(texts)} posts", file=sys.stderr
        )
        logits = np.concatenate([engine.read(texts[start : start + CHUNK]).logits for start in starts])
        save_file({"logits": logits}, kept.with_suffix(".part"))
        kept.with_suffix(".part").replace(kept)
    return encoder.split(load_file(kept)["logits"])


class Hearing:
    """Posts of one source, and a bundle's stages that answer from memory."""

    def __init__(self, bundle: Bundle, items: Sequence[Item], logits: Mapping[str, np.ndarray]) -> None:
        self.bundle, self.items = bundle, items
        self.cases = [Case(item.post, item.source, str(row)) for row, item in enumerate(items)]
        self.logits = {
            model: np.concatenate([logits[stage.name] for stage in encoder.stages], axis=1)
            for model, encoder in bundle.models.items()
        }

    async def _recall(self, model: str, rows: Sequence[str]) -> Readout:
        return Readout(
            self.logits[model][list(map(int, rows))], np.zeros((len(rows), 1)), np.zeros((len(rows), 2))
        )

    def run(
        self, ask: Callable[[list[Case], Stages], Awaitable[Answer]], thresholds: Mapping[str, float]
    ) -> Answer:
        async def asked() -> Answer:
            return await ask(self.cases, Stages(self.bundle, self._recall, thresholds))

        for case in self.cases:
            case.reached.clear()
        return asyncio.run(asked())

    def shares(self, stage: str, thresholds: Mapping[str, float]) -> np.ndarray:
        """Post × label, for each post's own panel."""
        return self.run(lambda cases, stages: stages.panel_shares(stage, cases), thresholds)

    def panels(self, stage: str, thresholds: Mapping[str, float]) -> list[np.ndarray]:
        return self.run(lambda cases, stages: stages.panels(stage, cases), thresholds)
