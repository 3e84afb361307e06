"""Decide on validation data which rows a gated stage should be fitted on: all, or only unsettled ones."""

import sys
from collections.abc import Sequence

import numpy as np

from jurystream.model.manifest import Manifest
from jurystream.model.readout import softmax
from jurystream.schemes.exist.targets import SETTLED
from jurystream_training.held_out import HeldOut
from jurystream_training.recipe import VARIANT


def better_variants(voted: Sequence[HeldOut], manifest: Manifest) -> list[str]:
    """The variants that beat their plain stage, on the posts that a gate would pass on."""
    bundle, scheme, winners = voted[0].bundle, voted[0].scheme, []
    for variant in (stage for stage in bundle.stages if stage.endswith(VARIANT)):
        plain = variant.removesuffix(VARIANT)
        losses = {plain: 0.0, variant: 0.0}
        for held in voted if plain in bundle.stages else ():
            contested = np.abs(held.scores(manifest) - 0.5) < SETTLED - 0.5
            for item, case in (
                (i, c) for i, c, x in zip(held.items, held.cases, contested, strict=True) if x
            ):
                if (target := scheme.tasks[plain].target(item)) and target.weight > 0.5:
                    for stage in losses:
                        model = bundle.models_of[stage][0]
                        logits = bundle.models[model].split(case.readouts[model][0])[stage]
                        losses[stage] -= float(np.log(softmax(logits)) @ target.shares)
        print(
            f"{plain}: log loss {losses[plain]:.1f}, from unsettled rows {losses[variant]:.1f}",
            file=sys.stderr,
        )
        if plain not in bundle.stages or losses[variant] < losses[plain]:
            winners.append(variant)
    return winners


def final_names(stages: Sequence[str], winners: Sequence[str]) -> dict[str, str]:
    """For each stage to keep, its name in the bundle."""
    kept = (s for s in stages if (s in winners if s.endswith(VARIANT) else s + VARIANT not in winners))
    return {stage: stage.removesuffix(VARIANT) for stage in kept}
