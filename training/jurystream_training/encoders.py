"""Fit one encoder of a recipe: its first round, its folds, and the file of its weights."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Encoder, Gates, Manifest, Provenance, Unsure, later_encoders
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item, Task
from jurystream.schemes.scheme import UNSETTLED
from jurystream_training.averaging import average
from jurystream_training.distilling import model_labelled
from jurystream_training.examples import make_examples
from jurystream_training.fitting import fit_encoder, run_name
from jurystream_training.held_out import but
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.recipe import Recipe, Start
from jurystream_training.split import fold_of, split


def tasks_of(recipe: Recipe, name: str) -> dict[str, Task]:
    """By the stages' names in the bundle."""
    tasks = {stage: SCHEMES[recipe.scheme].task_of(stage) for stage in recipe.encoders[name].stages}
    return {stage.removesuffix(UNSETTLED): task for stage, task in tasks.items() if task}


def manifest_of(recipe: Recipe, encoders: list[Encoder]) -> Manifest:
    """Before anything is fitted on held-out posts."""
    actions, gates = recipe.actions, recipe.unsure
    if start := recipe.starts_from():
        actions = actions if "actions" in recipe.model_fields_set else start.manifest.actions
        gates = start.manifest.gates.unsure | gates
    stages = (stage for fit in recipe.encoders.values() for stage in fit.stages)
    return Manifest(
        actions=actions,
        encoders=encoders,
        gates=Gates(unsure={name: gates.get(name, Unsure()) for name in later_encoders(encoders)}),
        provenance=Provenance(
            data=recipe.data, terms=recipe.terms, choices=sorted({s for s in stages if s.endswith(UNSETTLED)})
        ),
        **recipe.model_dump(include={"name", "scheme", "languages", "emoji_language"}),
    )


def fold_folder(work: Path, fold: int) -> Path:
    return work / f"fold-{fold + 1}"


def after_first_rounds(recipe: Recipe, work: Path, folders: Sequence[Path]) -> Recipe:
    """Fit each encoder's `before`. In the recipe that comes back, the encoders start from there."""
    folder, fits, fitted = work / "before", dict(recipe.encoders), list[Encoder]()
    for name in (name for name in recipe.in_order if fits[name].before):
        first = recipe.first_round(name)
        parts = split(first, [], (), folders)
        rows: Iterable[Item] = (item for item in parts.training if item.post.lang in recipe.languages)
        if first.unlabelled:
            rows = chain(rows, model_labelled(parts.unlabelled, Bundle.read(folder), folder))
        fitted.append(fit_once(first, name, rows, folder))
        Bundle(folder, manifest_of(first, fitted)).write()
        fits[name] = but(fits[name], before=None, start=Start(bundle=str(folder.resolve()), encoder=name))
    return but(recipe, encoders=fits)


def fit_once(
    recipe: Recipe, name: str, items: Iterable[Item], work: Path, plan: Encoder | None = None
) -> Encoder:
    fit, tasks = recipe.encoders[name], tasks_of(recipe, name)
    examples = make_examples(items, tasks, recipe, fit)
    torch.manual_seed(fit.seed)
    learner = Learner(plan or plan_encoder(name, fit, tasks, examples), fit, tasks, examples)
    work.mkdir(parents=True, exist_ok=True)
    fit_encoder(learner, examples, work / f"{name}-{run_name(fit, examples)}.checkpoint")
    return save_weights(learner.encoder, learner.export(), work)


def fit_folds(recipe: Recipe, name: str, items: Sequence[Item], work: Path) -> list[Encoder]:
    """The mean of the folds' fits, and then those. All start from one point, so their mean is a good fit."""
    fit, tasks, count = recipe.encoders[name], tasks_of(recipe, name), recipe.folds or 0
    plan = plan_encoder(name, fit, tasks, make_examples(items, tasks, recipe, fit))
    folds = [
        fit_once(recipe, name, (x for x in items if fold_of(x, count) != k), fold_folder(work, k), plan)
        for k in range(count)
    ]
    mean = average([load_file(fold_folder(work, k) / plan.weights) for k in range(count)])
    return [save_weights(plan, mean, work), *folds]


def save_weights(encoder: Encoder, tensors: Mapping[str, torch.Tensor], folder: Path) -> Encoder:
    weights = save(dict(tensors))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / encoder.weights).write_bytes(weights)
    return but(encoder, sha256=hashlib.sha256(weights).hexdigest())
