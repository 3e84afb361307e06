"""How a system calls the stages of a bundle."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from jurystream.messages import Post, Source
from jurystream.model.bundle import Bundle
from jurystream.model.readout import Infer, probabilities


@dataclass(eq=False, slots=True)
class Case:
    """A post on its way through a system, with what each encoder has said of it so far."""

    post: Post
    source: Source
    text: str  # as the encoders read it
    reached: list[str] = field(default_factory=list)
    heard: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # logits and evidence


class Stages:
    """One call returns all of an encoder's heads, so stages that share an encoder cost a single pass."""

    def __init__(self, bundle: Bundle, infer: Infer, thresholds: Mapping[str, float] | None = None) -> None:
        self.bundle = bundle
        self.infer = infer
        self.thresholds = bundle.manifest.thresholds if thresholds is None else thresholds
        self._models = {
            stage.name: name for name, encoder in bundle.models.items() for stage in encoder.stages
        }

    async def ask(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × label: the stage's probabilities. The verdicts will list the stage."""
        for case in cases:
            case.reached.append(stage)
        return await self.shares(stage, cases)

    async def chance(self, stage: str, cases: Sequence[Case]) -> dict[Case, float]:
        """A binary stage's probability of yes."""
        return dict(zip(cases, (await self.ask(stage, cases))[:, 1].tolist(), strict=True))

    async def shares(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × label, for an average annotator."""
        return self._average(stage, await self._heads(stage, cases))

    async def panels(self, stage: str, cases: Sequence[Case]) -> list[np.ndarray]:
        """For each case, seat × label. A seat with no name, or an unknown one, holds an average annotator."""
        heads, seatings = await self._seated(stage, cases)
        panels: dict[int, np.ndarray] = {}
        for seats, rows in seatings.items():
            panels.update(zip(rows, heads[rows][:, seats], strict=True))
        return [panels[row] for row in range(len(cases))]

    async def panel_shares(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        """Case × label, for each case's own panel."""
        heads, seatings = await self._seated(stage, cases)
        shares = heads[:, 0].copy()
        for seats, rows in seatings.items():
            if any(seats):
                shares[rows] = heads[rows][:, seats].mean(1)
        return shares

    async def _seated(
        self, stage: str, cases: Sequence[Case]
    ) -> tuple[np.ndarray, dict[tuple[int, ...], list[int]]]:
        """Case × head × label, the first head an average annotator's; and the cases by their seats' heads."""
        heads = await self._heads(stage, cases)
        heads[:, 0] = self._average(stage, heads)
        known = {name: head for head, name in enumerate(self.bundle.stages[stage].annotators, 1)}
        seatings = defaultdict(list)
        for row, case in enumerate(cases):
            named = [known.get(name, 0) for name in case.post.annotators]
            seatings[tuple(named + [0] * (case.post.panel - len(named)))].append(row)
        return heads, seatings

    def evidence(self, stage: str, case: Case) -> list[int]:
        return case.heard[self._models[stage]][1].tolist()

    def _average(self, stage: str, heads: np.ndarray) -> np.ndarray:
        own = list(self.bundle.stages[stage].annotators.values())
        weights = np.array([max(0.0, 1 - sum(own)), *own])
        return (weights / weights.sum()) @ heads

    async def _heads(self, stage: str, cases: Sequence[Case]) -> np.ndarray:
        model, spec = self._models[stage], self.bundle.stages[stage]
        if not cases:
            return probabilities(np.empty((0, spec.width)), spec)
        if new := [case for case in cases if model not in case.heard]:
            readout = await self.infer(model, [case.text for case in new])
            for case, logits, evidence in zip(new, readout.logits, readout.evidence, strict=True):
                case.heard[model] = logits, evidence
        logits = self.bundle.models[model].split(np.array([case.heard[model][0] for case in cases]))[stage]
        scale, shift = self.thresholds.get(f"{stage}.scale", 1), self.thresholds.get(f"{stage}.shift", 0)
        return probabilities(logits, spec, scale, shift)
