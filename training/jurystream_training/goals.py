"""A deciding bundle's thresholds for review and hold, from a recipe's goals and held-out rows."""

import numpy as np

from jurystream.evaluation.moderation import macro_f1
from jurystream.model.manifest import Actions, Manifest
from jurystream.moderation.actions import own_words, scores_of
from jurystream.schemes.binary import THREAT
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import Goals
from jurystream_training.sources import ORDINARY, WRITTEN
from jurystream_training.tuning import smoothed

STEPS = np.arange(0.1, 0.99, 0.02).round(2)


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


def fit_actions(held: HeldOut, manifest: Manifest, goals: Goals) -> Actions:
    scores = held.scores(manifest)
    tried = [figures(held, scores >= step) for step in STEPS]
    merit = smoothed(np.array([sum(x for name, x in each.items() if name.endswith("f1")) for each in tried]))
    load = np.array([max((x for name, x in each.items() if ORDINARY in name), default=0) for each in tried])
    review = float(STEPS[np.where(load <= goals.ordinary_flagged, merit, -load).argmax()])

    # The published sets disagree on what is sexist, so only rows that are plainly harmless count here.
    plain = [item.origin == WRITTEN or ORDINARY in item.post.meta for item in held.items]
    meant = np.array(held.run(own_words, manifest)) > manifest.actions.own_words
    harmless = np.array(plain) & (held.shares == 0)
    threats = np.array([(found.kinds or {}).get(THREAT, 0) for found in held.run(scores_of, manifest)])

    def above_harmless(chances: np.ndarray, least: float) -> float:
        highest = np.quantile((chances * meant)[harmless], 1 - goals.harmless_held, method="higher")
        return min(0.99, max(least, float(np.floor(100 * highest + 1)) / 100))

    usual = manifest.actions
    hold, threat = above_harmless(scores, max(review, usual.hold)), above_harmless(threats, usual.threat)
    return but(usual, review=review, hold=hold, threat=threat)
