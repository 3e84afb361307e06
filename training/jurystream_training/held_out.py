"""What the fitted encoders say of held-out posts, kept so that thresholds can be tried at no cost."""

import asyncio
import copy
import hashlib
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from safetensors.numpy import load_file, save_file
from tqdm import tqdm

from jurystream.messages import Source
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM, Manifest, Strict
from jurystream.model.read_once import ReadOnce
from jurystream.model.readout import Readout, slices_of
from jurystream.model.text import prepare
from jurystream.moderation.deciding import ReadPost
from jurystream.moderation.policy import ALLOW, Policy
from jurystream.moderation.reading import Reading, read
from jurystream.schemes import SCHEMES
from jurystream.schemes.binary import share_for
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import Answer
from jurystream.systems import SYSTEMS
from jurystream.systems.stages import Case, Stages
from jurystream_engine.engine import Engine
from jurystream_engine.network import load_network
from jurystream_engine.torch_runners import TorchRunner
from jurystream_training.fitting import best_device
from jurystream_training.sources import ORDINARY
from jurystream_training.split import fold_of

CHUNK = 1024  # texts. An interrupted run loses no more
Found = TypeVar("Found")
Section = TypeVar("Section", bound=Strict)


def but(section: Section, **changes: Any) -> Section:
    return section.model_copy(update=changes)


class Fitted:
    """A bundle's encoders. Their answers are kept in the work folder, for a rerun."""

    def __init__(self, bundle: Bundle, work: Path) -> None:
        self.bundle, self.work, self.engines = bundle, work, dict[str, Engine]()

    async def infer(self, model: str, texts: Sequence[str]) -> Readout:
        title = f"{self.bundle.models[model].name}: scoring {len(texts)} texts"
        starts = tqdm(range(0, len(texts), CHUNK), title, file=sys.stderr, mininterval=10, delay=1)
        return Readout.join([self._chunk(model, texts[start : start + CHUNK]) for start in starts])

    def _chunk(self, model: str, texts: Sequence[str]) -> Readout:
        encoder = self.bundle.models[model]
        digest = hashlib.sha256(repr((encoder.fingerprint, texts)).encode()).hexdigest()[:12]
        kept = self.work / f"{encoder.name}-{digest}.readout"
        if not kept.exists():
            if not (engine := self.engines.get(model)):
                (network, vocabulary), (device, bfloat16) = (
                    load_network(encoder, self.bundle.path),
                    best_device(),
                )
                engine = self.engines[model] = Engine(
                    encoder, vocabulary, TorchRunner(network, device.type, half=bfloat16)
                )
            save_file(engine.read(texts)._asdict(), kept.with_suffix(".part"))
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
        posts = [
            ReadPost(x.post, prepare(x.post.text, x.post.format == "html"), x.post.lang or "") for x in items
        ]
        self.cases, self.quoted = [post.case(bundle) for post in posts], [post.quoted() for post in posts]
        self.folds = [Fitted(fold, fold.path) for fold in folds]
        self.fitted, self.read = Fitted(bundle, bundle.path), ReadOnce(bundle, self._infer)
        for model in bundle.models:  # in one call each, whatever the gates that are tried
            asyncio.run(self.read(model, [self._texts(case) for case in self.cases]))

    def _texts(self, case: Case) -> list[str]:
        return [case.text, *case.text.split("\n")] if self.scheme.decides else [case.text]

    @cached_property
    def _fold_of(self) -> dict[str, int]:
        return {
            part: fold_of(item, len(self.folds))
            for item, case in zip(self.items, self.cases, strict=True)
            for text in self._texts(case)
            for encoder in self.bundle.manifest.encoders
            for part in slices_of(text, encoder.pooling)
        }

    async def _infer(self, model: str, texts: Sequence[str]) -> Readout:
        name = self.bundle.models[model].name
        own = [its for fold in self.folds for its, each in fold.bundle.models.items() if each.name == name]
        if not own:
            return await self.fitted.infer(model, texts)
        by_fold, answers = defaultdict(list), dict[str, Readout]()
        for text in texts:
            by_fold[self._fold_of[text]].append(text)
        for fold, alike in by_fold.items():
            answers.update(
                zip(alike, (await self.folds[fold].infer(own[fold], alike)).by_text(alike), strict=True)
            )
        return Readout.join([answers[text] for text in texts])

    @property
    def shares(self) -> np.ndarray:
        return self.shares_for(SEXISM)

    def shares_for(self, question: str) -> np.ndarray:
        """NaN for a post with no votes on it."""
        return np.array([share_for(item, question) for item in self.items], float)

    @property
    def weights(self) -> np.ndarray:
        return np.array([item.weight for item in self.items])

    @property
    def langs(self) -> np.ndarray:
        return np.array([item.post.lang for item in self.items])

    @property
    def ordinary(self) -> np.ndarray:
        return np.array([ORDINARY in item.post.meta and bool(item.origin) for item in self.items])

    @property
    def ordinary_by_language(self) -> dict[str, np.ndarray]:
        ordinary, langs = self.ordinary, self.langs
        return {str(lang): ordinary & (langs == lang) for lang in sorted(set(langs[ordinary]))}

    def part(self, wanted: np.ndarray) -> Self:
        part = copy.copy(self)
        part.items, part.cases = list(compress(self.items, wanted)), list(compress(self.cases, wanted))
        part.quoted = list(compress(self.quoted, wanted))
        return part

    def run(self, ask: Callable[[list[Case], Stages], Awaitable[Found]], manifest: Manifest) -> Found:
        stages = Stages(replace(self.bundle, manifest=manifest), self.source, self.read)

        async def asked() -> Found:
            return await ask(self.cases, stages)

        for case in self.cases:
            case.reached = []
        return asyncio.run(asked())

    def reading(self, manifest: Manifest) -> Reading:
        """For a deciding bundle. Every encoder reads every passage, and a policy applies its gates itself."""
        quoted = [each for post in self.quoted for each in post]
        return self.run(lambda cases, stages: read(cases, quoted, stages), manifest)

    def scores(self, manifest: Manifest) -> np.ndarray:
        """A deciding bundle's scores with no gate, or a research bundle's for each post's panel."""
        if self.scheme.decides:
            return Policy.of(manifest, [SEXISM], gated=False).decide(self.reading(manifest)).scores[SEXISM]
        return 1 - self.run(lambda cases, stages: stages.panel_shares(cases), manifest)[:, 0]

    def rightly(self, manifest: Manifest, question: str, reading: Reading) -> np.ndarray:
        """The actions with no gate. A false alarm counts as allowed, since a gate may as well stop it."""
        actions = Policy.of(manifest, [question], gated=False).decide(reading).actions
        return np.where(self.shares_for(question) < 0.5, ALLOW, actions)

    def task_scores(self, manifest: Manifest, system: str) -> dict[str, float]:
        answers: list[Answer] = self.run(SYSTEMS[system].run, manifest)
        return self.scheme.scores(self.items, answers)
