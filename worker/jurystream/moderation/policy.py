"""The decision rule. Nothing else says what a threshold means, and nothing here calls a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from jurystream.model.manifest import Manifest, Unsure
from jurystream.moderation.reading import ALONE, IN_CONTEXT, OWN_WORDS, Reading
from jurystream.schemes.binary import THREAT

ALLOW, REVIEW, HOLD = 0, 1, 2
DECIMALS = 6
REFEREE = "referee"
Arrays = dict[str, np.ndarray]


class Limits(NamedTuple):
    """A question's thresholds. To try many at once, give one for each post."""

    review: float | np.ndarray
    hold: float | np.ndarray


class Decisions(NamedTuple):
    """Each array has a value for each post."""

    actions: np.ndarray
    reasons: dict[str, np.ndarray]  # by question: the action that it alone would give
    scores: dict[str, np.ndarray]  # by head
    evidence: np.ndarray  # the passage that gave the action, counted from the post's first
    asked: dict[str, np.ndarray]  # by later encoder, and for the referee: whether it had a say
    doubtful: np.ndarray  # whether it is one for the referee


@dataclass(frozen=True, eq=False)
class Policy:
    manifest: Manifest
    limits: Mapping[str, Limits]  # the questions that it acts on
    gated: bool = True  # False: the later encoders have a say on every passage
    referee_from: float | np.ndarray | None = None  # None: there is no referee

    @classmethod
    def of(cls, manifest: Manifest, questions: Iterable[str], gated: bool = True) -> Self:
        """With the bundle's own thresholds."""
        usual = {name: manifest.actions.of(name) for name in questions}
        return cls(manifest, {name: Limits(x.review, x.hold) for name, x in usual.items()}, gated)

    def decide(self, reading: Reading) -> Decisions:
        # 1. Each passage has two chances for each head: in its post, and by itself.
        chances, _, asked = self._blended(reading, self.manifest.later_encoders)
        # 2. The higher one counts. Company can excuse a passage, but only a little.
        counted = {head: self._counted(views) for head, views in chances.items()}
        # 3. Beside a quotation, a passage's context may be someone else's abuse, so only its own words hold.
        quotes = reading.each(reading.most(reading.quoted))
        meant = ~reading.quoted
        if (own := chances.get(OWN_WORDS)) is not None:
            meant &= np.where(quotes, own[ALONE], own[IN_CONTEXT]) > self.manifest.actions.own_words
        # 4. Each passage gets an action for each question. One that would be held alone is never allowed.
        actions, weights = {}, []
        for question, limits in self.limits.items():
            review, hold = map(reading.each, limits)
            chance, alone = counted[question], chances[question][ALONE]
            held = meant & (np.where(quotes, alone, chance) >= hold)
            actions[question] = np.where(held, HOLD, (chance >= review) | (alone >= hold))
            weights.append(3 * actions[question] + chances[question].sum(0))
        # 5. A post is as grave as its gravest passage, which is the evidence. Length does not add up.
        reasons = {question: reading.most(each) for question, each in actions.items()}
        by_weight = np.lexsort((-np.max(weights, 0), reading.each(reading.starts)))
        scores = {head: reading.most(each) for head, each in counted.items() if head != OWN_WORDS}
        # 6. On a doubtful post, a referee's answer has most of the say. It gives allow or review, never hold.
        doubtful = self._doubtful(reading, chances, scores, reasons)
        for question in self.limits.keys() & reading.referee.keys():
            heard = doubtful & ~np.isnan(answer := reading.referee[question])
            scores[question] = np.where(heard, self._refereed(question, scores, answer), scores[question])
            flagged = scores[question] >= self.limits[question].review
            reasons[question] = np.where(heard, flagged, reasons[question])
            asked[REFEREE] = asked.get(REFEREE, False) | heard
        evidence = by_weight[reading.starts] - reading.starts
        return Decisions(np.max(list(reasons.values()), 0), reasons, scores, evidence, asked, doubtful)

    def asks(self, reading: Reading, step: int) -> np.ndarray:
        """View × passage: where the later encoder at this step is wanted."""
        return self._blended(reading, self.manifest.later_encoders[:step])[1]

    def _blended(self, reading: Reading, encoders: Sequence[str]) -> tuple[Arrays, np.ndarray, Arrays]:
        """The first encoder's chances, moved towards each later one's for as long as they pass the gates."""
        chances = {head: each[0].round(DECIMALS) for head, each in reading.chances.items()}
        wanted, asked = np.ones((2, len(reading.quoted)), bool), Arrays()
        for step, name in enumerate(encoders, 1):
            gate = self.manifest.gates.unsure[name]
            if self.gated:
                wanted &= self._passes(gate, chances, reading)
                wanted[IN_CONTEXT] = reading.each(reading.most(wanted.any(0)))
            answered = np.zeros_like(wanted)
            for head, before in chances.items() if wanted.any() else ():
                answered |= (heard := wanted & ~np.isnan(later := reading.chances[head][step]))
                blended = before + gate.weight * (later - before)
                chances[head] = np.where(heard, blended.round(DECIMALS), before)
            asked[name] = reading.most(answered[IN_CONTEXT])
        return chances, wanted, asked

    def _passes(self, gate: Unsure, chances: Arrays, reading: Reading) -> np.ndarray:
        """A gate lies below the threshold and sinks with it. So no passage is flagged on one opinion."""
        passes = []
        for question in self.limits:
            usual, review = self.manifest.actions.of(question).review, reading.each(self._doubt(question))
            share = min(1, gate.others.get(question, gate.above) / usual) if usual else 0
            passes.append(chances[question] >= share * np.minimum(review, usual))
        return np.any(passes, 0)

    def _doubt(self, question: str) -> float | np.ndarray:
        """The chance from which a post is not simply allowed."""
        review = self.limits[question].review
        return review if self.referee_from is None else np.minimum(review, self.referee_from)

    def _doubtful(self, reading: Reading, chances: Arrays, scores: Arrays, reasons: Arrays) -> np.ndarray:
        """Not cleared by the encoders, nor so grave that an author should get to argue with a model."""
        if self.referee_from is None:
            return np.zeros(len(reading.counts), bool)
        usual, questions = self.manifest.actions, self.limits
        near = np.any([scores[question] >= self._doubt(question) for question in questions], 0)
        grave = np.any([reading.most(chances[q].max(0)) >= x.hold for q, x in questions.items()], 0)
        threat = np.any(list(reasons.values()), 0) & (scores.get(THREAT, 0) >= usual.likely_threat)
        return (near | (reading.parents >= usual.parent_subject)) & ~grave & ~threat

    def _refereed(self, question: str, scores: Arrays, answer: np.ndarray) -> np.ndarray:
        """Lower scores all count alike, since a gate may have kept the later encoders from them."""
        before = np.maximum(scores[question], self._doubt(question))
        return (before + self.manifest.actions.referee_weight * (answer - before)).round(DECIMALS)

    def _counted(self, views: np.ndarray) -> np.ndarray:
        alone, odds = views[ALONE], np.exp(-self.manifest.actions.excuse)
        excused = alone * odds / (alone * odds + (1 - alone))
        return np.maximum(views[IN_CONTEXT], excused.round(DECIMALS))
