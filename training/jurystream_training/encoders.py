"""Fit one encoder of a recipe: its first round, its folds, and the file of its weights."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from jurystream.model.bundle import Bundle
from jurystream.model.manifest import Encoder, Manifest, Provenance
from jurystream.schemes import SCHEMES
from jurystream.schemes.item import Item, Task
from jurystream_training.averaging import average
from jurystream_training.examples import make_examples
from jurystream_training.fitting import fit_encoder, run_name
from jurystream_training.held_out import but
from jurystream_training.learner import Learner, plan_encoder
from jurystream_training.recipe import Recipe, Start, TrainingError
from jurystream_training.split import fold_of, split


def tasks_of(recipe: Recipe, name: str) -> dict[str, Task]:
    return {stage: SCHEMES[recipe.scheme].tasks[stage] for stage in recipe.encoders[name].stages}


def fold_folder(work: Path, fold: int) -> Path:
    return work / f"fold-{fold + 1}"


def after_first_round(recipe: Recipe, name: str, work: Path, folders: Sequence[Path]) -> Recipe:
    """Fit an encoder's `before`. In the recipe that comes back, the encoder starts from there."""
    if not (before := recipe.encoders[name].before):
        return recipe
    first, folder = recipe.first_round(name), work / f"before-{name}"
    rows = (item for item in split(first, [], (), folders).training if item.post.lang in recipe.languages)
    manifest = Manifest(
        encoders=[fit_once(first, name, rows, folder)],
        actions=first.first_actions(),
        provenance=Provenance(data=first.data, terms=first.terms),
        **first.model_dump(include={"name", "scheme", "languages", "emoji_language"}),
    )
    Bundle(folder, manifest).write()
    start = Start(bundle=str(folder.resolve()), encoder=name, average=before.average)
    fit = but(recipe.encoders[name], before=None, start=start)
    return but(recipe, encoders=recipe.encoders | {name: fit})


def fit_once(
    recipe: Recipe, name: str, items: Iterable[Item], work: Path, plan: Encoder | None = None
) -> Encoder:
    fit, tasks = recipe.encoders[name], tasks_of(recipe, name)
    examples = make_examples(items, tasks, recipe)
    torch.manual_seed(fit.seed)
    learner = Learner(plan or plan_encoder(name, fit, tasks, examples), fit, tasks, examples)
    others = [_start_to_average(fit.start, learner.encoder)] if fit.start and fit.start.average else []
    work.mkdir(parents=True, exist_ok=True)
    fit_encoder(learner, examples, work / f"{name}-{run_name(fit, examples)}.checkpoint")
    tensors = learner.export()
    if others:
        tensors = average(learner.encoder, [(learner.encoder, tensors), *others])
    return save_weights(learner.encoder, tensors, work)


def _start_to_average(start: Start, encoder: Encoder) -> tuple[Encoder, dict[str, torch.Tensor]]:
    bundle = Bundle.read(start.bundle)
    [old] = (each for each in bundle.manifest.encoders if each.name == start.encoder)
    if {s.name: s.labels for s in old.stages} != {s.name: s.labels for s in encoder.stages}:
        raise TrainingError(f"{encoder.name}: `average` needs the same stages as the fit that it starts from")
    return old, load_file(bundle.path / old.weights)


def fit_folds(recipe: Recipe, name: str, items: Sequence[Item], work: Path) -> tuple[Encoder, list[Encoder]]:
    """The mean of the folds' fits, and those fits. All start from one point, so their mean is a good fit."""
    fit, tasks, count = recipe.encoders[name], tasks_of(recipe, name), recipe.folds or 0
    plan = plan_encoder(name, fit, tasks, make_examples(items, tasks, recipe))
    folds = [
        fit_once(recipe, name, (x for x in items if fold_of(x, count) != k), fold_folder(work, k), plan)
        for k in range(count)
    ]
    fits = [(plan, load_file(fold_folder(work, k) / plan.weights)) for k in range(count)]
    return save_weights(plan, average(plan, fits), work), folds


def save_weights(encoder: Encoder, tensors: Mapping[str, torch.Tensor], folder: Path) -> Encoder:
    weights = save(dict(tensors))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / encoder.weights).write_bytes(weights)
    return but(encoder, sha256=hashlib.sha256(weights).hexdigest())
