"""How a system calls the stages of a bundle."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from jurystream.messages import Post, Source
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Calibration
from jurystream.model.read_once import ReadOnce
from jurystream.model.readout import passages_in, probabilities
from jurystream.schemes import SCHEMES
from jurystream.schemes.scheme import VOTES, Parameters

Declared = TypeVar("Declared", bound=Parameters)
UNCALIBRATED = Calibration()


@dataclass(eq=False, slots=True)
class Case:
    """A post on its way through one bundle, with what each encoder has said of it so far."""

    post: Post
    text: str  # as the encoders read it
    reached: list[str] = field(default_factory=list)
    logits: dict[str, np.ndarray] = field(default_factory=dict)  # by model, pooled over the passages


class Stages:
    """A bundle's stages, for posts from one source.

    One call returns all of an encoder's heads, so stages that share an encoder cost a single pass. Where
    several encoders have a stage, a later one is asked only about the posts that the earlier leave unsure.
    """

    def __init__(self, bundle: Bundle, source: Source, read: ReadOnce, gated: bool = True) -> None:
        self.bundle, self.source, self.read, self.gated = bundle, source, read, gated
        self.scheme = SCHEMES[bundle.manifest.scheme]

    def has(self, stage: str) -> bool:
        return self.scheme.own_name(stage, self.source) in self.bundle.stages

    def parameters(self, system: str, declared: type[Declared]) -> Declared:
        return declared(**self.bundle.manifest.parameters.get(self.scheme.own_name(system, self.source), {}))

    async def ask(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × label: the stage's probabilities. The verdicts will list the stage."""
        name = self.scheme.own_name(stage, self.source)
        for case in cases:
            case.reached.append(name)
        return await self.shares(stage, cases)

    async def chance(self, stage: str, cases: Sequence[Case]) -> dict[Case, float]:
        """A binary stage's probability of yes."""
        return dict(zip(cases, (await self.ask(stage, cases))[:, 1].tolist(), strict=True))

    async def shares(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × label, for an average annotator."""
        return (await self._heads(stage, cases))[:, 0]

    async def panels(self, cases: Sequence[Case]) -> list[np.ndarray]:
        """For each case, seat × label. A seat with no name, or an unknown one, holds an average annotator."""
        heads = await self._heads(VOTES, cases)
        panels: dict[int, np.ndarray] = {}
        for seats, rows in self._seatings(cases).items():
            panels.update(zip(rows, heads[rows][:, seats], strict=True))
        return [panels[row] for row in range(len(cases))]

    async def panel_shares(self, cases: Sequence[Case]) -> np.ndarray:
        """Case × label: the votes that each case's own panel is expected to give."""
        return self.for_panels(await self._heads(VOTES, cases), cases)

    def for_panels(self, heads: np.ndarray, cases: Sequence[Case]) -> np.ndarray:
        """From row × head × label to row × label, for the panel of each row's case."""
        shares = heads[:, 0].copy()
        if heads.shape[1] > 1:
            for seats, rows in self._seatings(cases).items():
                shares[rows] = heads[rows][:, seats].mean(1)
        return shares

    async def passages(
        self, stages: Sequence[str], later: str | None, texts: Sequence[Sequence[str]]
    ) -> dict[str, np.ndarray]:
        """Passage × head × label, from the later encoder, or else from each stage's first."""
        found, by_model = {}, defaultdict(list)
        for stage in filter(self.has, stages):
            first, *others = self.bundle.models_of[self.scheme.own_name(stage, self.source)]
            for model in (m for m in others if self.bundle.models[m].name == later) if later else [first]:
                by_model[model].append(stage)
        for model, its_stages in by_model.items():
            logits = self.bundle.models[model].split((await self.read(model, texts)).logits)
            for stage in its_stages:
                name = self.scheme.own_name(stage, self.source)
                found[stage] = self._calibrated(name, logits[name])
        return found

    def _seatings(self, cases: Sequence[Case]) -> dict[tuple[int, ...], list[int]]:
        """The cases' rows, by the heads of their seats."""
        annotators = self.bundle.stages[self.scheme.own_name(VOTES, self.source)].annotators
        known = {name: head for head, name in enumerate(annotators, 1)}
        seatings = defaultdict(list)
        for row, case in enumerate(cases):
            named = [known.get(name, 0) for name in case.post.annotators]
            seatings[tuple(named + [0] * (case.post.panel - len(named)))].append(row)
        return seatings

    async def _heads(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × head × label. The first head is an average annotator's."""
        spec = self.bundle.stages[self.scheme.own_name(stage, self.source)]
        if not cases:
            return np.empty((0, 1 + len(spec.annotators), len(spec.labels)))
        return await self._ensemble(spec.name, cases)

    async def _ensemble(self, stage: str, cases: Sequence[Case], before: str | None = None) -> np.ndarray:
        """The first encoder's answer, moved towards each later one's while a post passes the gates."""
        first, *later = self.bundle.models_of[stage]
        heads = await self._one_encoder(first, stage, cases)
        votes, wanted = self.scheme.own_name(VOTES, self.source), np.ones(len(cases), bool)
        for model in later[: later.index(before) if before in later else None]:
            gate = self.bundle.manifest.gates.unsure[name := self.bundle.models[model].name]
            if self.gated:
                scores = 1 - (heads if stage == votes else await self._ensemble(votes, cases, model))[:, 0, 0]
                wanted &= (gate.above <= scores) & (scores <= gate.below)
            if len(rows := np.flatnonzero(wanted)):
                asked = [cases[row] for row in rows.tolist()]
                for case in asked:
                    case.reached += [name] * (name not in case.reached)
                heads[rows] += gate.weight * (await self._one_encoder(model, stage, asked) - heads[rows])
        return heads

    async def _one_encoder(self, model: str, stage: str, cases: Sequence[Case]) -> np.ndarray:
        if (task := self.scheme.task_of(stage)) and task.anywhere:
            return await self._highest(model, stage, cases)
        if new := [case for case in cases if model not in case.logits]:
            readout = await self.read(model, [[case.text] for case in new])
            pooled = readout.merged([passages_in(case.text) for case in new])
            for case, row in zip(new, pooled.logits, strict=True):
                case.logits[model] = row
        logits = self.bundle.models[model].split(np.array([case.logits[model] for case in cases]))
        return self._calibrated(stage, logits[stage])

    async def _highest(self, model: str, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """For a stage that holds for a post if it holds for any passage, whichever passage is strongest."""
        logits = self.bundle.models[model].split((await self.read(model, [[x.text] for x in cases])).logits)
        counts = np.array([passages_in(case.text) for case in cases])
        heads = np.maximum.reduceat(self._calibrated(stage, logits[stage]), counts.cumsum() - counts)
        if not self.bundle.stages[stage].multi_label:
            heads[..., 0] = 1 - heads[..., 1]
        return heads

    def _calibrated(self, stage: str, logits: np.ndarray) -> np.ndarray:
        spec = self.bundle.stages[stage]
        calibration = self.bundle.manifest.calibration.get(stage, UNCALIBRATED)
        heads = probabilities(logits, spec, calibration.scale, calibration.shift)
        if own := list(spec.annotators.values()):
            weights = np.array([max(0.0, 1 - sum(own)), *own])
            heads[:, 0] = (weights / weights.sum()) @ heads
        return heads
