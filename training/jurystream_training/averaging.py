"""The mean of two fits of one recipe: a small ensemble that costs a single pass."""

from collections.abc import Mapping

import torch
from torch import Tensor

from jurystream.model.manifest import Encoder
from jurystream_training.recipe import TrainingError


def average(
    encoder: Encoder, own: Mapping[str, Tensor], other: Encoder, theirs: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Weights for `encoder`, halfway from its own to the other's."""
    if own.keys() != theirs.keys():
        raise TrainingError(
            f"{encoder.name} was fitted in other layers before, so the two cannot be averaged"
        )
    mean = {}
    for name, tensor in own.items():
        if name.endswith("lora_down"):  # side by side, two adapters add up
            mean[name] = torch.cat([tensor, theirs[name]])
        elif name.endswith("lora_up"):
            mean[name] = torch.cat([tensor, theirs[name]], 1) / 2
        elif not name.startswith("heads."):
            mean[name] = (tensor + theirs[name]) / 2
    for stage in encoder.stages:
        seats = [None, *next(each for each in other.stages if each.name == stage.name).annotators]
        heads = [0, *(seats.index(who) if who in seats else 0 for who in stage.annotators)]
        for name in (f"heads.{stage.name}.weight", f"heads.{stage.name}.bias"):
            mean[name] = (own[name] + theirs[name].unflatten(0, (len(seats), -1))[heads].flatten(0, 1)) / 2
    return mean
