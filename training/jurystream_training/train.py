"""From a recipe and its data to a bundle: fit each encoder, then every number that shapes a verdict."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from jurystream.datasets.decisions import NO_RECALL
from jurystream.datasets.disk_list import DiskList
from jurystream.model.bundle import Bundle
from jurystream.model.manifest import SEXISM, Encoder, Manifest, Unsure
from jurystream.moderation.reading import attributes_of
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import UNSETTLED, VOTES
from jurystream.systems import needed_stages, open_bundle, systems_of
from jurystream_training import gates, validation
from jurystream_training.action_thresholds import fit_thresholds
from jurystream_training.calibration import calibrate, calibrate_question
from jurystream_training.distilling import model_labelled
from jurystream_training.encoders import after_first_rounds, fit_folds, fit_once, fold_folder, manifest_of
from jurystream_training.held_out import HeldOut, but
from jurystream_training.model_annotator import with_model_votes
from jurystream_training.model_labels import CREDIT
from jurystream_training.recipe import Recipe, TrainingError
from jurystream_training.split import Parts, split, write_tests
from jurystream_training.system_parameters import tune

MOST_OUT_OF_FOLD = 30_000  # posts, since they are held in memory
LEAST_YES = 20  # held-out posts, to calibrate a question beside the one that the votes are about


def train(
    recipe: Recipe,
    items: Sequence[Item],
    unlabelled: Iterable[Item],
    out: Path,
    work: Path,
    folders: Sequence[Path] = (),
) -> Bundle:
    unlabelled = DiskList(unlabelled)
    _check(recipe, items, unlabelled, out)
    if items and all(item.flagged for item in items):
        print(NO_RECALL, file=sys.stderr)
    if count := sum(bool(item.model_labels) for item in items):
        print(
            f"{count} posts are model-labelled, so the validation figures rest on those too", file=sys.stderr
        )
        recipe = but(recipe, data=[*recipe.data, CREDIT])
    parts = split(recipe, items, unlabelled, folders)
    work.mkdir(parents=True, exist_ok=True)
    out.mkdir(parents=True, exist_ok=True)
    write_tests(parts.test, work / "test")

    bundle, folds = _fit_encoders(recipe, parts, work, folders)
    own = (item for item in parts.training if not (items and item.origin))  # given votes alone count
    unseen = [*islice(own, MOST_OUT_OF_FOLD if recipe.folds else 0), *parts.validation]
    print(f"Fitting thresholds on {len(unseen)} held-out posts", file=sys.stderr)
    if SCHEMES[recipe.scheme].decides:
        voted = [HeldOut(bundle, unseen + parts.unlabelled_held_out, folds)]
        bundle = replace(bundle, manifest=_fit_deciding(recipe, voted[0]))
    else:
        voted = _by_source(bundle, unseen, folds)
        bundle = replace(bundle, manifest=_fit_research(recipe, voted))

    manifest = bundle.manifest
    for encoder in manifest.encoders:
        (out / encoder.weights).write_bytes(bundle.weights_of(encoder))
    provenance = but(manifest.provenance, validation=validation.figures(voted, manifest))
    Bundle(out, but(manifest, provenance=provenance)).write()
    return open_bundle(out)


def _check(recipe: Recipe, items: Sequence[Item], unlabelled: Sequence[Item], out: Path) -> None:
    scheme = SCHEMES[recipe.scheme]
    stages = {stage for fit in recipe.encoders.values() for stage in fit.stages}
    if unknown := [stage for stage in sorted(stages) if not scheme.task_of(stage)]:
        raise TrainingError(f"{unknown[0]} is no stage; {scheme.name} has {', '.join(scheme.tasks)}")
    if missing := needed_stages(scheme) - {stage.removesuffix(UNSETTLED) for stage in stages}:
        raise TrainingError(f"this {scheme.name} recipe needs the stage {min(missing)}")
    for name, fit in recipe.encoders.items() if not items else ():  # or no source's row is held out
        if fit.before and recipe.folds and (both := fit.before.sources.keys() & recipe.sources.keys()):
            raise TrainingError(f"{name}: the first round learns {min(both)}, so no fold can leave that out")
    teachers = any(fit.before and not fit.pupil for fit in recipe.encoders.values())
    for name, fit in recipe.encoders.items():
        if fit.before and fit.before.unlabelled and not (fit.pupil and teachers):
            raise TrainingError(f"{name}: before.unlabelled is for a pupil whose teacher has a `before` too")
    if not any(VOTES in fit.stages and not fit.pupil for fit in recipe.encoders.values()):
        raise TrainingError("a pupil needs a teacher: another encoder with the stage votes")
    if unknown := sorted(recipe.goals.ordinary_flagged.keys() - {SEXISM, *stages}):
        raise TrainingError(f"goals.ordinary_flagged names {unknown[0]}, which no encoder has")
    if recipe.model_votes and scheme.decides:
        raise TrainingError("model_votes is for a shared task: give your own model labels as --data")
    if not items and (recipe.model_votes or not recipe.sources):
        raise TrainingError("no posts with votes were given: name their file as --data")
    if items and recipe.goals.ordinary_flagged:
        raise TrainingError(
            "goals.ordinary_flagged is fitted on the sources alone: for your own votes, use `own`"
        )
    if unlabelled and not any(fit.pupil for fit in recipe.encoders.values()):
        raise TrainingError("--unlabelled is for a pupil, and this recipe has none")
    if out.is_file():
        raise TrainingError(f"{out} is a file, and a bundle is a folder")


def _fit_encoders(
    recipe: Recipe, parts: Parts, work: Path, folders: Sequence[Path]
) -> tuple[Bundle, list[Bundle]]:
    """The bundle, and one for each fold."""
    main = after_first_rounds(recipe, work, folders)
    items: Sequence[Item] = (
        DiskList(chain(parts.training, parts.validation)) if recipe.folds else parts.training
    )
    if recipe.model_votes:
        items = DiskList(with_model_votes(items, recipe.scheme, recipe.model_votes))
    if (start := recipe.starts_from()) and SCHEMES[recipe.scheme].decides:  # or its other heads would drift
        always = {name: Unsure(weight=gate.weight) for name, gate in start.manifest.gates.unsure.items()}
        ungated = but(start.manifest, gates=but(start.manifest.gates, unsure=always))
        items = DiskList(model_labelled(items, replace(start, manifest=ungated), work))
    fitted: dict[str, list[Encoder]] = {}  # by name: the encoder, and then each fold's

    def bundle(at: int) -> Bundle:
        encoders = [fitted[name][at] for name in recipe.encoders if name in fitted]
        return Bundle(fold_folder(work, at - 1) if at else work, manifest_of(recipe, encoders))

    for name in recipe.in_order:
        own = items
        if recipe.encoders[name].pupil:
            own = DiskList(chain(items, model_labelled(parts.unlabelled, bundle(0), work)))
        fitted[name] = fit_folds(main, name, own, work) if recipe.folds else [fit_once(main, name, own, work)]
    return bundle(0), [bundle(at + 1) for at in range(recipe.folds or 0)]


def _fit_deciding(recipe: Recipe, held: HeldOut) -> Manifest:
    manifest, free = (
        held.bundle.manifest,
        [name for name in held.bundle.manifest.later_encoders if name not in recipe.unsure],
    )
    for encoder in free if not recipe.starts_from() else ():
        manifest = gates.fit_weight([held], encoder, manifest)
    for question in (SEXISM, *attributes_of(held.bundle)):
        rows = ~np.isnan(shares := held.shares_for(question))
        # An archive with hardly a threat would only teach the bundle that it started from to miss them.
        rare = recipe.starts_from() and question != recipe.question and (shares > 0.5).sum() < LEAST_YES
        if rows.any() and not rare:
            manifest = calibrate_question(held.part(rows), manifest, question)
    manifest = fit_thresholds(held, manifest, recipe.goals)
    for encoder in free:
        manifest = gates.fit_gate(held, encoder, manifest, recipe.goals)
    return manifest


def _fit_research(recipe: Recipe, voted: Sequence[HeldOut]) -> Manifest:
    manifest = voted[0].bundle.manifest
    for held in voted:
        manifest = calibrate(manifest, held.scheme.own_name(VOTES, held.source), held.scores, held.shares)
    for encoder in (name for name in manifest.later_encoders if name not in recipe.unsure):
        manifest = gates.fit_research_gate(
            voted, encoder, gates.fit_weight(voted, encoder, manifest), recipe.goals.gain_kept
        )
    for held in voted:
        for system in systems_of(held.bundle):
            manifest = tune(held, system, manifest)
    return manifest


def _by_source(bundle: Bundle, items: Sequence[Item], folds: Sequence[Bundle]) -> list[HeldOut]:
    """Posts whose sources share their stages stay together."""
    scheme, alike = SCHEMES[bundle.manifest.scheme], defaultdict(list)
    for item in items:
        alike[scheme.own_name(VOTES, item.source)].append(item)
    return [HeldOut(bundle, alike[votes], folds) for votes in sorted(alike, key=lambda votes: votes != VOTES)]
