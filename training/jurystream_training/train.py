"""From a recipe and its data to a bundle: fit each encoder, choose thresholds, and export."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from safetensors.torch import load_file

from jurystream.datasets.disk_list import DiskList
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import (
    SCREEN,
    Encoder,
    Gates,
    Manifest,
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
from jurystream_training.encoders import (
    after_first_round,
    fit_folds,
    fit_once,
    fold_folder,
    save_weights,
)
from jurystream_training.held_out import HeldOut, but
from jurystream_training.recipe import VARIANT, Recipe, TrainingError
from jurystream_training.rivals import better_variants, final_names
from jurystream_training.split import split, write_tests

MOST_OUT_OF_FOLD = 30_000  # posts, since they are held in memory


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
    if not items and not recipe.sources:
        raise TrainingError("no posts with votes were given: name their file as --data")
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
    names = [name for name in recipe.encoders if name != screen]
    for name in names:
        recipe = after_first_round(recipe, name, work, folders)
    everything = DiskList(chain(parts.training, parts.validation)) if keep or recipe.folds else parts.training
    if keep:
        encoders = [fit_once(recipe, name, everything, work / "refit") for name in names]
        return _with_choices_of(keep, recipe, encoders, work / "refit", out)

    encoders, folds = _fit_all(recipe, names, everything, work)
    own = (
        item for item in parts.training if not (items and item.origin)
    )  # where there are votes, only they count
    unseen = [*islice(own, MOST_OUT_OF_FOLD if recipe.folds else 0), *parts.validation]
    manifest, winners = _manifest(recipe, encoders), []
    if any(stage.endswith(VARIANT) for fit in recipe.encoders.values() for stage in fit.stages):
        winners = better_variants(_by_source(Bundle(work, manifest), unseen, folds), manifest)
    manifest = _manifest(recipe, _export(encoders, winners, work, work / "final"), winners)
    bundle = Bundle(work / "final", manifest)
    voted, screened = _by_source(bundle, unseen, folds), {}
    manifest = choosing.choose(recipe, voted, manifest)
    if screen:
        fitted = screening.fit_screen(recipe, screen, parts, replace(bundle, manifest=manifest), voted[0])
        bundle = replace(bundle, manifest=but(manifest, encoders=[*manifest.encoders, fitted]))
        ordinary = HeldOut(bundle, parts.unlabelled_held_out) if parts.unlabelled_held_out else None
        checking = voted[0].part(screening.in_validation(voted[0], parts))
        checking.add(bundle)
        manifest = choosing.choose_screen(recipe, checking, ordinary, bundle.manifest)
        screened = screening.figures({"voted": checking, "ordinary": ordinary}, manifest)
    for encoder in manifest.encoders:
        (out / encoder.weights).write_bytes(bundle.weights_of(encoder))
    provenance = but(manifest.provenance, validation=choosing.figures(voted, manifest) | screened)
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
        if any(screens) and not (all(screens) and SCREEN in fit.stages):
            raise TrainingError(f"{name}: the screen needs an encoder of its own")
        if fit.before and any(screens):
            raise TrainingError(f"{name}: a screen has no first round: leave out `before`")
        if fit.before and recipe.folds and (both := fit.before.sources.keys() & recipe.sources.keys()):
            raise TrainingError(f"{name}: the first round learns {min(both)}, so no fold can leave that out")
    if keep and keep.stages.keys() != {stage.removesuffix(VARIANT) for stage in stages}:
        raise TrainingError(
            f"{keep.path} has other stages than the recipe, so its thresholds don't apply: "
            "give the recipe that it was fitted with, or leave out --refit"
        )
    bases = {name: fit.base for name, fit in recipe.encoders.items()}
    if keep and {encoder.name: encoder.base for encoder in keep.manifest.encoders} != bases:
        raise TrainingError(
            f"{keep.path} has other encoders than the recipe, so the two cannot be averaged: "
            "give the recipe that it was fitted with"
        )
    if keep and keep.path == out.resolve():
        raise TrainingError(f"a refit would overwrite {keep.path}: give another folder as --out")
    if out.is_file():
        raise TrainingError(f"{out} is a file, and a bundle is a folder")


def _fit_all(
    recipe: Recipe, names: Sequence[str], items: Sequence[Item], work: Path
) -> tuple[list[Encoder], list[Bundle]]:
    """The encoders, and a bundle for each fold. With no folds, the one fit stands in for them."""
    if not recipe.folds:
        encoders = [fit_once(recipe, name, items, work) for name in names]
        return encoders, [Bundle(work, _manifest(recipe, encoders))]
    merged, folds = zip(*(fit_folds(recipe, name, items, work) for name in names), strict=True)
    return list(merged), [
        Bundle(fold_folder(work, fold), _manifest(recipe, list(encoders)))
        for fold, encoders in enumerate(zip(*folds, strict=True))
    ]


def _with_choices_of(keep: Bundle, recipe: Recipe, encoders: list[Encoder], work: Path, out: Path) -> Bundle:
    """The screen is not fitted again, since its gate holds for those very weights."""
    fitted, final = _export(encoders, keep.manifest.provenance.choices, work, out), []
    for old in keep.manifest.encoders:
        encoder = next((each for each in fitted if each.name == old.name), old)
        tensors = load_file(keep.path / old.weights)
        if encoder is not old:
            tensors = average(encoder, [(encoder, load_file(out / encoder.weights)), (old, tensors)])
        final.append(save_weights(encoder, tensors, out))
    chosen = {
        name: getattr(keep.manifest, name) for name in ("calibration", "gates", "actions", "parameters")
    }
    Bundle(out, but(_manifest(recipe, final, keep.manifest.provenance.choices), **chosen)).write()
    return open_bundle(out)


def _by_source(bundle: Bundle, items: Sequence[Item], folds: Sequence[Bundle]) -> list[HeldOut]:
    """Posts whose sources share their stages stay together."""
    scheme, alike = SCHEMES[bundle.manifest.scheme], defaultdict(list)
    for item in items:
        alike[scheme.own_name(VOTES, item.source)].append(item)
    return [HeldOut(bundle, alike[votes], folds) for votes in sorted(alike, key=lambda votes: votes != VOTES)]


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
            exported.append(save_weights(but(encoder, stages=stages), tensors, out))
    return exported


def _manifest(recipe: Recipe, encoders: list[Encoder], choices: Sequence[str] = ()) -> Manifest:
    return Manifest(
        actions=recipe.first_actions(),
        encoders=encoders,
        gates=Gates(unsure={name: recipe.unsure.get(name, Unsure()) for name in later_encoders(encoders)}),
        provenance=Provenance(data=recipe.data, terms=recipe.terms, choices=list(choices)),
        **recipe.model_dump(include={"name", "scheme", "languages", "emoji_language"}),
    )
