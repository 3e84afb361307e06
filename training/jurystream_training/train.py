"""From a recipe and its data to a bundle: fit each encoder, choose thresholds, and export."""

import hashlib
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from jurystream.datasets.item import Item
from jurystream.evaluation import moderation
from jurystream.model.bundle import Bundle, Encoder, Manifest
from jurystream.systems import SYSTEMS, VOTE_STAGES, systems_of
from jurystream_training import screening
from jurystream_training.averaging import average
from jurystream_training.calibration import calibrate_panel, calibrate_votes
from jurystream_training.examples import make_examples
from jurystream_training.fitting import fit_encoder, run_name
from jurystream_training.hearing import Hearing, hear
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.lessons import LESSONS
from jurystream_training.recipe import Recipe, TrainingError
from jurystream_training.split import set_aside, split
from jurystream_training.tuning import task_scores, tune
from jurystream_training.variants import VARIANT, choose_rows

ORDINARY_HELD_OUT = 0.25  # flagged posts are rare among them


def train(
    recipe: Recipe,
    items: Sequence[Item],
    ordinary: Iterable[Item],
    out: Path,
    work: Path,
    keep: Bundle | None = None,
) -> Bundle:
    """With `keep`, fit on all the data, average with that bundle, and take its thresholds and screen."""
    _check(recipe, out, keep)
    training, validation = split(items, recipe)
    ordinary, ordinary_held = set_aside(ordinary, ORDINARY_HELD_OUT)
    screen = next((name for name, fit in recipe.encoders.items() if "screen" in fit.stages), None)
    if ordinary and (keep or not screen):
        raise TrainingError("--unlabelled is for fitting a screen, and this run fits none")
    if screen and not keep and not ordinary:
        print("With no --unlabelled posts, the screen is not checked on ordinary traffic", file=sys.stderr)
    work.mkdir(parents=True, exist_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    encoders = [
        _fit(recipe, name, chain(training, validation if keep else []), work)
        for name in recipe.encoders
        if name != screen
    ]
    if keep:
        return _with_choices_of(keep, recipe, encoders, work, out)
    if screen:
        teacher = [encoder for encoder in encoders if any(stage.name == "votes" for stage in encoder.stages)]
        labelled = screening.model_labelled(ordinary, Bundle(work, _manifest(recipe, teacher)))
        encoders.append(_fit(recipe, screen, chain(training, labelled), work))

    logits = _logits(encoders, work, validation)
    names = choose_rows(LESSONS[recipe.scheme], validation, logits)
    bundle = Bundle(out, _manifest(recipe, _export(encoders, names, work, out)))
    hearings = {}
    for source in sorted({_kind(item, recipe) for item in validation}):
        rows = [row for row, item in enumerate(validation) if _kind(item, recipe) == source]
        own = {final: logits[stage][rows] for stage, final in names.items()}
        hearings[source] = Hearing(bundle, [validation[row] for row in rows], own)
    usual = None
    if ordinary_held and "screen" in bundle.stages:
        usual = Hearing(bundle, ordinary_held, _logits(encoders, work, ordinary_held))
    thresholds, scores = _decide(hearings, usual)
    thresholds |= {stage: 1.0 for stage in names if stage.endswith(VARIANT)}  # for a refit to choose alike
    return _write(bundle.manifest, out, thresholds, scores)


def _with_choices_of(keep: Bundle, recipe: Recipe, encoders: list[Encoder], work: Path, out: Path) -> Bundle:
    """The screen is not fitted again, since its gate holds for those very weights."""
    chosen = (name + VARIANT * (name + VARIANT in keep.manifest.thresholds) for name in keep.stages)
    fitted = _export(encoders, {name: name.removesuffix(VARIANT) for name in chosen}, work, out)
    final = []
    for old in keep.manifest.encoders:
        encoder = next((each for each in fitted if each.name == old.name), old)
        tensors = load_file(keep.path / old.weights)
        if encoder is not old:
            tensors = average(encoder, load_file(out / encoder.weights), old, tensors)
        final.append(_save(encoder, tensors, out))
    manifest = _manifest(recipe, final).model_copy(update={"actions": keep.manifest.actions})
    return _write(manifest, out, keep.manifest.thresholds, {})


def _kind(item: Item, recipe: Recipe) -> str:
    return "meme_" if recipe.scheme == "exist" and item.source == "memes" else ""


def _check(recipe: Recipe, out: Path, keep: Bundle | None) -> None:
    stages = [stage for fit in recipe.encoders.values() for stage in fit.stages]
    if unknown := set(stages) - LESSONS[recipe.scheme].keys():
        raise TrainingError(
            f"{min(unknown)} is no stage; {recipe.scheme} has {', '.join(LESSONS[recipe.scheme])}"
        )
    if missing := set(VOTE_STAGES[recipe.scheme]) - set(stages):
        raise TrainingError(f"every {recipe.scheme} bundle needs the stage {min(missing)}")
    if len(set(stages)) < len(stages):
        raise TrainingError("a stage is listed under two encoders")
    if any("screen" in fit.stages and len(fit.stages) > 1 for fit in recipe.encoders.values()):
        raise TrainingError("the screen needs an encoder of its own")
    if keep and keep.stages.keys() != {stage.removesuffix(VARIANT) for stage in stages}:
        raise TrainingError(f"{keep.path} has other stages than the recipe, so its thresholds don't apply")
    if keep and {e.name: e.base for e in keep.manifest.encoders} != {
        n: f.base for n, f in recipe.encoders.items()
    }:
        raise TrainingError(f"{keep.path} has other encoders than the recipe, so the two cannot be averaged")
    if keep and keep.path == out.resolve():
        raise TrainingError(f"a refit would overwrite {keep.path}: give another folder as --out")
    if out.is_file():
        raise TrainingError(f"{out} is a file, and a bundle is a folder")


def _fit(recipe: Recipe, name: str, items: Iterable[Item], work: Path) -> Encoder:
    fit = recipe.encoders[name]
    lessons = {stage: LESSONS[recipe.scheme][stage] for stage in fit.stages}
    examples = make_examples(items, lessons)
    torch.manual_seed(fit.seed)
    learner = Learner(plan_encoder(name, fit, lessons, examples), fit, lessons, examples)
    fit_encoder(learner, examples, work / f"{name}-{run_name(fit, examples)}.checkpoint")
    return _save(learner.encoder, learner.export(), work)


def _save(encoder: Encoder, tensors: dict[str, torch.Tensor], folder: Path) -> Encoder:
    weights = save(tensors)
    (folder / encoder.weights).write_bytes(weights)
    return encoder.model_copy(update={"sha256": hashlib.sha256(weights).hexdigest()})


def _logits(encoders: Sequence[Encoder], work: Path, items: Sequence[Item]) -> dict[str, np.ndarray]:
    return {stage: logits for encoder in encoders for stage, logits in hear(encoder, work, items).items()}


def _export(encoders: Sequence[Encoder], names: Mapping[str, str], work: Path, out: Path) -> list[Encoder]:
    """Write the weights of the stages in `names`, under their final names."""
    exported = []
    for encoder in encoders:
        tensors = load_file(work / encoder.weights)
        heads = {key: tensors.pop(key) for key in list(tensors) if key.startswith("heads.")}
        if kept := [stage for stage in encoder.stages if stage.name in names]:
            for stage in kept:
                for part in ("weight", "bias"):
                    tensors[f"heads.{names[stage.name]}.{part}"] = heads[f"heads.{stage.name}.{part}"]
            stages = [stage.model_copy(update={"name": names[stage.name]}) for stage in kept]
            exported.append(_save(encoder.model_copy(update={"stages": stages}), tensors, out))
    return exported


def _manifest(recipe: Recipe, encoders: list[Encoder]) -> Manifest:
    about = recipe.model_dump(include={"name", "scheme", "languages", "data", "terms", "actions"})
    return Manifest(encoders=encoders, **about)


def _decide(
    hearings: Mapping[str, Hearing], ordinary: Hearing | None
) -> tuple[dict[str, float], dict[str, float]]:
    """All thresholds, and the validation scores that they give."""
    thresholds: dict[str, float] = {}
    scores: dict[str, float] = {}
    for kind, hearing in hearings.items():
        print(f"Fitting thresholds on {len(hearing.items)} held-out posts", file=sys.stderr)
        bundle = hearing.bundle
        thresholds |= calibrate_votes(hearing, f"{kind}votes")
        if bundle.manifest.scheme == "germs":
            thresholds |= calibrate_panel(hearing, thresholds)
        for system in systems_of(bundle):
            thresholds |= tune(hearing, system, thresholds)
            found = task_scores(hearing, hearing.run(SYSTEMS[system], thresholds))
            scores |= {f"{system}.{task}": score for task, score in found.items()}
        score = 1 - hearing.shares(f"{kind}votes", thresholds)[:, 0]
        shares = np.array([item.share for item in hearing.items])
        scores[f"{kind}votes.calibration_error"] = moderation.calibration(score, shares)["error"]
        for action, threshold in bundle.manifest.actions:
            caught = moderation.catch(score >= threshold, shares)
            scores |= {f"{kind}{action}.{name}": value for name, value in caught.items() if value is not None}
        if "screen" in bundle.stages:
            thresholds |= calibrate_votes(hearing, "screen")
            thresholds["screen.clear_below"] = screening.fit_gate(hearing, ordinary, thresholds)
            for name, posts in (("voted", hearing), ("ordinary", ordinary)):
                figures = screening.gate_figures(posts, thresholds) if posts else {}
                scores |= {f"screen.{name}.{figure}": value for figure, value in figures.items()}
    return thresholds, {name: round(float(score), 4) for name, score in scores.items()}


def _write(
    manifest: Manifest, out: Path, thresholds: dict[str, float], validation: dict[str, float]
) -> Bundle:
    manifest = manifest.model_copy(update={"thresholds": thresholds, "validation": validation})
    (out / "manifest.json").write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
    return Bundle.open(out)
