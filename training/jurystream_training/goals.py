"""A deciding bundle's thresholds for review and hold, from a recipe's goals and held-out rows."""

import numpy as np

from jurystream.evaluation.moderation import macro_f1
from jurystream.model.manifest import Actions, Manifest
from jurystream.moderation.actions import own_words, scores_of
from jurystream.schemes.binary import KINDS, THREAT
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import Goals
from jurystream_training.sources import ORDINARY
from jurystream_training.sources.written import WRITTEN
from jurystream_training.tuning import smoothed

STEPS = np.arange(0.1, 0.99, 0.02).round(2)
THREAT_STEPS = (0.5, 0.4, 0.3, 0.25, 0.2)
GRAVE = (THREAT, "insult")
RECALL_WEIGHT = 0.5


def figures(held: HeldOut, flagged: np.ndarray) -> dict[str, float]:
    """Macro F1 for each source that has both labels, and the share of ordinary posts flagged, by language."""
    origins = np.array([item.origin for item in held.items])
    ordinary = np.array([ORDINARY in item.post.meta for item in held.items]) & (origins != "")
    found = {}
    for origin in sorted(set(origins[held.shares > 0.5]) - {""}):
        rows = origins == origin
        found[f"{origin}.macro_f1"] = macro_f1(flagged[rows], held.shares[rows]) or 0.0
    for lang in sorted(set(held.langs[ordinary])):
        found[f"{ORDINARY}.{lang}.flagged"] = flagged[ordinary & (held.langs == lang)].mean()
    return found


def flagged_by(held: HeldOut, manifest: Manifest, share: float = 1) -> np.ndarray:
    """The posts that go to review or are held, or would with each threshold at this share of its value."""
    scores, threats = _scores_and_threats(held, manifest)
    actions = manifest.actions
    return (scores >= share * actions.review) | (
        threats >= share * min(actions.possible_threat, actions.likely_threat, actions.threat)
    )


def _scores_and_threats(held: HeldOut, manifest: Manifest) -> tuple[np.ndarray, np.ndarray]:
    found = held.run(scores_of, manifest)
    return np.array([each.score for each in found]), np.array(
        [(each.kinds or {}).get(THREAT, 0) for each in found]
    )


def _review_thresholds(
    held: HeldOut, scores: np.ndarray, threats: np.ndarray, most: float
) -> tuple[float, float]:
    """For the score and the chance of a threat. Each source's macro F1 counts, and grave kinds' recall."""
    grave = [np.array([item.soft.get(KINDS, {}).get(kind) == 1 for item in held.items]) for kind in GRAVE]

    def worth(flagged: np.ndarray) -> tuple[float, float]:
        found = figures(held, flagged)
        recall = sum(flagged[rows].mean() for rows in grave if rows.any())
        return (
            sum(x for name, x in found.items() if name.endswith("f1")) + RECALL_WEIGHT * recall,
            max((x for name, x in found.items() if ORDINARY in name), default=0),
        )

    table = []
    for threat in THREAT_STEPS:
        merit, load = np.array([worth((scores >= step) | (threats >= threat)) for step in STEPS]).T
        table.append(np.where(load <= most, smoothed(merit), -load))
    row, column = np.unravel_index(np.argmax(table), np.shape(table))
    return float(STEPS[column]), THREAT_STEPS[row]


def fit_actions(held: HeldOut, manifest: Manifest, goals: Goals) -> Actions:
    scores, threats = _scores_and_threats(held, manifest)
    review, possible = _review_thresholds(held, scores, threats, goals.ordinary_flagged)

    # The published sets disagree on what is sexist, so only rows that are plainly harmless count here.
    plain = [item.origin in WRITTEN or ORDINARY in item.post.meta for item in held.items]
    meant = np.array(held.run(own_words, manifest)) > manifest.actions.own_words
    harmless = np.array(plain) & (held.shares == 0)

    def above_harmless(chances: np.ndarray, least: float) -> float:
        highest = np.quantile((chances * meant)[harmless], 1 - goals.harmless_held, method="higher")
        return min(0.99, max(least, float(np.floor(100 * highest + 1)) / 100))

    usual = manifest.actions
    hold, threat = above_harmless(scores, max(review, usual.hold)), above_harmless(threats, usual.threat)
    return but(usual, review=review, possible_threat=possible, hold=hold, threat=threat)
