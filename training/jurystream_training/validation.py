"""What a finished bundle scores on the held-out posts, for its manifest."""

from collections.abc import Mapping, Sequence

import numpy as np

from jurystream.evaluation import moderation
from jurystream.model.manifest import SEXISM, Manifest
from jurystream.moderation.policy import HOLD, REVIEW, Policy
from jurystream.moderation.reading import questions_of
from jurystream.settings.judging import USUALLY
from jurystream.systems import systems_of
from jurystream_training.held_out import HeldOut
from jurystream_training.sources import ORDINARY

Figures = dict[str, float | None]


def figures(voted: Sequence[HeldOut], manifest: Manifest) -> dict[str, float]:
    found: Figures = {}
    for held in voted:
        found |= _deciding(held, manifest) if held.scheme.decides else _research(held, manifest)
    return {name: round(float(value), 4) for name, value in found.items() if value is not None}


def _research(held: HeldOut, manifest: Manifest) -> Figures:
    error = moderation.calibration(held.scores(manifest), held.shares)["error"]
    return {
        f"{system}.{task}": score
        for system in systems_of(held.bundle)
        for task, score in held.task_scores(manifest, system).items()
    } | {held.scheme.own_name("votes.calibration_error", held.source): error}


def _deciding(held: HeldOut, manifest: Manifest) -> Figures:
    """The score and the actions for each question, each as if it alone were acted on."""
    reading = held.reading(manifest)
    found: Figures = {}
    for question in questions_of(held.bundle):
        shares, decided = held.shares_for(question), Policy.of(manifest, [question]).decide(reading)
        own: Figures = {}
        if (voted := ~np.isnan(shares)).any():
            scores, actions, shares = decided.scores[question][voted], decided.actions[voted], shares[voted]
            weights = held.weights[voted]
            own["area_under_curve"] = moderation.area_under_curve(scores, shares, weights)
            own["calibration_error"] = moderation.calibration(scores, shares, weights)["error"]
            for name, action in (("review", REVIEW), ("hold", HOLD)):
                caught = moderation.catch(actions >= action, shares, weights)
                if all(item.flagged for item in held.part(voted).items):
                    caught["recall"] = None
                own |= {f"{name}.{key}": x for key, x in caught.items()}
        if question in manifest.actions.questions:
            own |= _ordinary(held, {"flagged": decided.actions > 0, **decided.asked})
        if question in USUALLY and manifest.later_encoders:
            own |= _gate(decided.actions, held.rightly(manifest, question, reading), held.langs)
        found |= {name if question == SEXISM else f"{question}.{name}": x for name, x in own.items()}
    return found


def _ordinary(held: HeldOut, marks: Mapping[str, np.ndarray]) -> Figures:
    weights = held.weights
    return {
        f"{ORDINARY}.{lang}.{name}": float(np.average(marked[rows], weights=weights[rows]))
        for lang, rows in held.ordinary_by_language.items()
        for name, marked in marks.items()
    }


def _gate(actions: np.ndarray, full: np.ndarray, langs: np.ndarray) -> Figures:
    """What it keeps of the posts that are rightly held, or flagged in a language. And their number."""
    groups = {lang: ((full > 0) & (langs == lang), REVIEW) for lang in sorted(set(langs))}
    found: Figures = {}
    for name, (rows, action) in (groups | {"held": (full == HOLD, HOLD)}).items():
        if rows.any():
            found |= {f"gate.{name}.kept": (actions[rows] >= action).mean(), f"gate.{name}.posts": rows.sum()}
    return found
