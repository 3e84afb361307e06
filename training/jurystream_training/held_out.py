"""What the fitted encoders say of held-out posts, kept so that thresholds can be tried at no cost."""

import asyncio
import copy
import hashlib
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from jurystream.messages import Source
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SCREEN, Manifest, Strict
from jurystream.model.readout import Readout
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES, Answer
from jurystream.systems import SYSTEMS
from jurystream.systems.stages import Case, Stages
from jurystream_engine.engine import Engine
from jurystream_engine.network import load_network
from jurystream_engine.torch_runners import TorchRunner
from jurystream_training.examples import encoder_text
from jurystream_training.fitting import best_device
from jurystream_training.recipe import VARIANT
from jurystream_training.split import fold_of

CHUNK = 512
Found = TypeVar("Found")
Section = TypeVar("Section", bound=Strict)


def but(section: Section, **changes: Any) -> Section:
    return section.model_copy(update=changes)


class Fitted:
    """The encoders in a work folder. Their answers are kept beside them, for a rerun."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    async def infer(self, model: str, texts: Sequence[str]) -> Readout:
        encoder = self.bundle.models[model]
        digest = hashlib.sha256(repr((encoder.fingerprint, texts)).encode()).hexdigest()[:12]
        kept = self.bundle.path / f"{encoder.name}-{digest}.readout"
        if not kept.exists():
            network, vocabulary = load_network(encoder, self.bundle.path)
            device, bfloat16 = best_device()
            engine = Engine(encoder, vocabulary, TorchRunner(network, device.type, half=bfloat16))
            title = f"{encoder.name}: scoring {len(texts)} posts"
            starts = tqdm(range(0, len(texts), CHUNK), title, file=sys.stderr, mininterval=10)
            readout = Readout.join([engine.read(texts[start : start + CHUNK]) for start in starts])
            save_file(readout._asdict(), kept.with_suffix(".part"))
            kept.with_suffix(".part").replace(kept)
        return Readout(**load_file(kept))


class HeldOut:
    """Posts of one source, which every encoder has read. Each question names the manifest to try.

    `folds` are the fits that the bundle was made of. A post is read by the one that never saw it.
    """

    def __init__(self, bundle: Bundle, items: Sequence[Item], folds: Sequence[Bundle] = ()) -> None:
        self.bundle, self.items = bundle, items
        self.source: Source = items[0].source
        self.scheme = SCHEMES[bundle.manifest.scheme]
        self.cases = [Case(item.post, encoder_text(item, bundle.manifest.emoji_language)) for item in items]
        self.shares = np.array([item.share for item in items], float)  # NaN for a post with no votes
        self.langs = np.array([item.post.lang for item in items])
        self.fitted = Fitted(bundle)
        for model, encoder in bundle.models.items():
            readers = [
                (fold, name)
                for fold in folds
                for name, each in fold.models.items()
                if each.name == encoder.name
            ] or [(bundle, model)]
            places = [fold_of(item, len(readers)) for item in items]
            for place, reader in enumerate(readers):
                self._read(
                    model, *reader, [case for case, at in zip(self.cases, places, strict=True) if at == place]
                )

    def add(self, bundle: Bundle) -> None:
        """Take up the same bundle with further encoders."""
        known, self.bundle = self.bundle.models, bundle
        for model in bundle.models.keys() - known.keys():
            self._read(model, bundle, model, self.cases)

    def _read(self, model: str, reader: Bundle, its_model: str, cases: Sequence[Case]) -> None:
        """A fold still has both of two rival stages, of which the bundle kept one."""
        if not cases:
            return
        readout = asyncio.run(Fitted(reader).infer(its_model, [case.text for case in cases]))
        parts, choices = (
            reader.models[its_model].split(readout.logits),
            self.bundle.manifest.provenance.choices,
        )
        parts |= {name.removesuffix(VARIANT): parts[name] for name in choices if name in parts}
        kept = np.concatenate([parts[stage.name] for stage in self.bundle.models[model].stages], -1)
        for case, logits, evidence in zip(cases, kept, readout.evidence, strict=True):
            case.readouts[model] = logits, evidence

    def part(self, wanted: Sequence[bool]) -> Self:
        part = copy.copy(self)
        part.items, part.cases = list(compress(self.items, wanted)), list(compress(self.cases, wanted))
        part.shares, part.langs = self.shares[np.array(wanted, bool)], self.langs[np.array(wanted, bool)]
        return part

    def run(
        self, ask: Callable[[list[Case], Stages], Awaitable[Found]], manifest: Manifest, screen: bool = False
    ) -> Found:
        gate = manifest.gates.clear_below if screen else 0
        stages = Stages(replace(self.bundle, manifest=manifest), self.source, self.fitted.infer, gate)

        async def asked() -> Found:
            return await ask(self.cases, stages)

        for case in self.cases:
            case.reached, case.cleared = [], False
        return asyncio.run(asked())

    def scores(self, manifest: Manifest, stage: str = VOTES) -> np.ndarray:
        """Each post's score for its own panel, or the screen's."""
        if stage == SCREEN:
            return 1 - self.run(lambda cases, stages: stages.shares(SCREEN, cases), manifest)[:, 0]
        return 1 - self.run(lambda cases, stages: stages.panel_shares(cases), manifest)[:, 0]

    def task_scores(self, manifest: Manifest, system: str, screen: bool = False) -> dict[str, float]:
        answers: list[Answer] = self.run(SYSTEMS[system].run, manifest, screen)
        return self.scheme.scores(self.items, answers)

    def log_loss(self, scores: np.ndarray) -> float:
        """Summed over the posts that have votes."""
        scores = scores.clip(1e-6, 1 - 1e-6)
        return float(-np.nansum(self.shares * np.log(scores) + (1 - self.shares) * np.log(1 - scores)))
