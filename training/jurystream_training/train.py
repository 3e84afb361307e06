"""From a recipe and its data to a bundle: fit each encoder, choose thresholds, and export."""

import hashlib
import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from jurystream.datasets.disk_list import DiskList
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import (
    SCREEN,
    Encoder,
    Gates,
    Manifest,
    Ngrams,
    Provenance,
    Unsure,
    later_encoders,
)
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES
from jurystream.systems import needed_stages, open_bundle
from jurystream_training import choosing, screening
from jurystream_training.averaging import average
from jurystream_training.examples import encoder_text, examples_of, make_examples, showings
from jurystream_training.fitting import fit_encoder, run_name
from jurystream_training.held_out import HeldOut, but
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.ngram_fitting import fit_ngrams
from jurystream_training.recipe import Recipe, TrainingError
from jurystream_training.rivals import VARIANT, better_variants, final_names
from jurystream_training.split import Parts, split, write_tests


def train(
    recipe: Recipe,
    items: Sequence[Item],
    unlabelled: Iterable[Item],
    out: Path,
    work: Path,
    keep: Bundle | None = None,
    folders: Sequence[Path] = (),
) -> Bundle:
    """With `keep`, fit on all the data, average with that bundle, and take its thresholds and screen."""
    _check(recipe, out, keep)
    if items and recipe.goals.ordinary_flagged:
        raise TrainingError(
            "goals.ordinary_flagged is fitted on the sources alone: for your own votes, use `own`"
        )
    unlabelled = DiskList(unlabelled)
    screen = next((name for name, fit in recipe.encoders.items() if SCREEN in fit.stages), None)
    if unlabelled and (keep or not screen):
        raise TrainingError("--unlabelled is for fitting a screen, and this run fits none")
    parts = split(recipe, items, unlabelled, folders)
    if screen and not keep and not parts.unlabelled:
        print("With no --unlabelled posts, the screen is not checked on ordinary traffic", file=sys.stderr)
    work.mkdir(parents=True, exist_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    write_tests(parts.test, work / "test")
    encoders = [
        _fit(recipe, name, chain(parts.training, parts.validation if keep else []), work)
        for name in recipe.encoders
        if name != screen
    ]
    if keep:
        return _with_choices_of(keep, recipe, encoders, work, out)

    manifest = _manifest(recipe, encoders)
    winners = []
    if any(stage.endswith(VARIANT) for fit in recipe.encoders.values() for stage in fit.stages):
        winners = better_variants(_by_source(Bundle(work, manifest), parts.validation), manifest)
    manifest = _manifest(recipe, _export(encoders, winners, work, work / "final"), winners)
    bundle = Bundle(work / "final", manifest)
    voted, ordinary = _by_source(bundle, parts.validation), None
    manifest = choosing.choose(recipe, voted, manifest)
    if screen:
        fitted = _fit_screen(recipe, screen, parts, replace(bundle, manifest=manifest))
        bundle = replace(bundle, manifest=but(manifest, encoders=[*manifest.encoders, fitted]))
        voted = _by_source(bundle, parts.validation)
        ordinary = HeldOut(bundle, parts.unlabelled_held_out) if parts.unlabelled_held_out else None
        manifest = choosing.choose_screen(recipe, voted[0], ordinary, bundle.manifest)
    for encoder in manifest.encoders:
        (out / encoder.weights).write_bytes(bundle.weights_of(encoder))
    provenance = but(manifest.provenance, validation=choosing.figures(voted, ordinary, manifest))
    Bundle(out, but(manifest, provenance=provenance)).write()
    return open_bundle(out)


def _check(recipe: Recipe, out: Path, keep: Bundle | None) -> None:
    scheme = SCHEMES[recipe.scheme]
    stages = {stage for fit in recipe.encoders.values() for stage in fit.stages}
    if unknown := stages - scheme.tasks.keys():
        raise TrainingError(f"{min(unknown)} is no stage; {scheme.name} has {', '.join(scheme.tasks)}")
    if missing := needed_stages(scheme, stages) - stages:
        raise TrainingError(f"this {scheme.name} recipe needs the stage {min(missing)}")
    for name, fit in recipe.encoders.items():
        screens = [stage.startswith(SCREEN) for stage in fit.stages]
        if (any(screens) or isinstance(fit.base, Ngrams)) and not (all(screens) and SCREEN in fit.stages):
            raise TrainingError(
                f"{name}: the screen needs an encoder of its own, and n-grams are for it alone"
            )
    if keep and keep.stages.keys() != {stage.removesuffix(VARIANT) for stage in stages}:
        raise TrainingError(
            f"{keep.path} has other stages than the recipe, so its thresholds don't apply: "
            "give the recipe that it was fitted with, or leave out --refit"
        )
    bases = {name: fit.base for name, fit in recipe.encoders.items()}
    if keep and {encoder.name: encoder.base for encoder in keep.manifest.encoders} != bases:
        raise TrainingError(f"{keep.path} has other encoders than the recipe, so the two cannot be averaged")
    if keep and keep.path == out.resolve():
        raise TrainingError(f"a refit would overwrite {keep.path}: give another folder as --out")
    if out.is_file():
        raise TrainingError(f"{out} is a file, and a bundle is a folder")


def _fit(recipe: Recipe, name: str, items: Iterable[Item], work: Path) -> Encoder:
    fit = recipe.encoders[name]
    tasks = {stage: SCHEMES[recipe.scheme].tasks[stage] for stage in fit.stages}
    examples = make_examples(items, tasks, recipe)
    torch.manual_seed(fit.seed)
    learner = Learner(plan_encoder(name, fit, tasks, examples), fit, tasks, examples)
    fit_encoder(learner, examples, work / f"{name}-{run_name(fit, examples)}.checkpoint")
    return _save(learner.encoder, learner.export(), work)


def _fit_screen(recipe: Recipe, name: str, parts: Parts, teacher: Bundle) -> Encoder:
    """A transformer learns from the teacher only where there are no votes. N-grams always do."""
    fit = recipe.encoders[name]
    if not isinstance(fit.base, Ngrams):
        labelled = (item for item, _ in screening.model_labelled(parts.unlabelled, teacher))
        return _fit(recipe, name, chain(parts.training, labelled), teacher.path)
    tasks = {stage: SCHEMES[recipe.scheme].tasks[stage] for stage in fit.stages}
    rng = random.Random(fit.seed)
    drawn = (
        item for item in parts.training if rng.random() < fit.epochs * showings(item, item.post.text, recipe)
    )
    posts = DiskList(item for item in chain(drawn, parts.unlabelled) if encoder_text(item))
    examples = [
        replace(example, own=range(at, at + 1))
        for item, at in screening.model_labelled(posts, teacher)
        for example in examples_of([item], tasks, recipe)
    ]
    return _save(
        plan_encoder(name, fit, tasks, examples), fit_ngrams(fit.base, examples, tasks), teacher.path
    )


def _with_choices_of(keep: Bundle, recipe: Recipe, encoders: list[Encoder], work: Path, out: Path) -> Bundle:
    """The screen is not fitted again, since its gate holds for those very weights."""
    fitted, final = _export(encoders, keep.manifest.provenance.choices, work, out), []
    for old in keep.manifest.encoders:
        encoder = next((each for each in fitted if each.name == old.name), old)
        tensors = load_file(keep.path / old.weights)
        if encoder is not old:
            tensors = average(encoder, load_file(out / encoder.weights), old, tensors)
        final.append(_save(encoder, tensors, out))
    chosen = {
        name: getattr(keep.manifest, name) for name in ("calibration", "gates", "actions", "parameters")
    }
    Bundle(out, but(_manifest(recipe, final, keep.manifest.provenance.choices), **chosen)).write()
    return open_bundle(out)


def _by_source(bundle: Bundle, items: Sequence[Item]) -> list[HeldOut]:
    """Posts whose sources share their stages stay together."""
    scheme, alike = SCHEMES[bundle.manifest.scheme], defaultdict(list)
    for item in items:
        alike[scheme.own_name(VOTES, item.source)].append(item)
    return [HeldOut(bundle, alike[votes]) for votes in sorted(alike, key=lambda votes: votes != VOTES)]


def _save(encoder: Encoder, tensors: Mapping[str, torch.Tensor], folder: Path) -> Encoder:
    weights = save(dict(tensors))
    folder.mkdir(exist_ok=True)
    (folder / encoder.weights).write_bytes(weights)
    return but(encoder, sha256=hashlib.sha256(weights).hexdigest())


def _export(encoders: Sequence[Encoder], winners: Sequence[str], work: Path, out: Path) -> list[Encoder]:
    """Write the weights, with one of each pair of rival stages, under the plain name."""
    names = final_names([stage.name for encoder in encoders for stage in encoder.stages], winners)
    exported = []
    for encoder in encoders:
        tensors = load_file(work / encoder.weights)
        heads = {key: tensors.pop(key) for key in list(tensors) if key.startswith("heads.")}
        if kept := [stage for stage in encoder.stages if stage.name in names]:
            for stage in kept:
                for part in ("weight", "bias"):
                    tensors[f"heads.{names[stage.name]}.{part}"] = heads[f"heads.{stage.name}.{part}"]
            stages = [but(stage, name=names[stage.name]) for stage in kept]
            exported.append(_save(but(encoder, stages=stages), tensors, out))
    return exported


def _manifest(recipe: Recipe, encoders: list[Encoder], choices: Sequence[str] = ()) -> Manifest:
    """A recipe that starts from a bundle of its own scheme, and gives no thresholds, takes that one's."""
    starts = [Bundle.read(fit.start.bundle).manifest for fit in recipe.encoders.values() if fit.start]
    inherited = [each.actions for each in starts if each.scheme == recipe.scheme]
    return Manifest(
        actions=recipe.actions if "actions" in recipe.model_fields_set or not inherited else inherited[0],
        encoders=encoders,
        gates=Gates(unsure={name: recipe.unsure.get(name, Unsure()) for name in later_encoders(encoders)}),
        provenance=Provenance(data=recipe.data, terms=recipe.terms, choices=list(choices)),
        **recipe.model_dump(include={"name", "scheme", "languages", "emoji_language"}),
    )
