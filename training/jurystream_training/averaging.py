"""The mean of several fits of one recipe: a small ensemble that costs a single pass."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from jurystream.model.manifest import Encoder
from jurystream_training.recipe import TrainingError


def average(encoder: Encoder, fits: Sequence[tuple[Encoder, Mapping[str, Tensor]]]) -> dict[str, Tensor]:
    """Weights for `encoder`, at the first fit's rank. A fit without an annotator gives its shared head."""
    sets = [tensors for _, tensors in fits]
    if any(tensors.keys() != sets[0].keys() for tensors in sets):
        raise TrainingError(
            f"{encoder.name} was fitted in other layers before, so the two cannot be averaged"
        )
    mean = {}
    for name in sets[0]:
        layer, _, part = name.rpartition(".")
        if part == "lora_up":
            down = f"{layer}.lora_down"
            mean[name], mean[down] = _adapter([each[name] for each in sets], [each[down] for each in sets])
        elif part != "lora_down" and not name.startswith("heads."):
            mean[name] = torch.stack([tensors[name] for tensors in sets]).mean(0)
    for stage in encoder.stages:
        for name in (f"heads.{stage.name}.weight", f"heads.{stage.name}.bias"):
            heads = []
            for other, tensors in fits:
                seats = [None, *next(each for each in other.stages if each.name == stage.name).annotators]
                rows = [0, *(seats.index(who) if who in seats else 0 for who in stage.annotators)]
                heads.append(tensors[name].unflatten(0, (len(seats), -1))[rows].flatten(0, 1))
            mean[name] = torch.stack(heads).mean(0)
    return mean


def _adapter(ups: list[Tensor], downs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The adapter that comes nearest to the mean of these, and is no larger than the first."""
    rank = len(downs[0])
    left, right = (
        torch.linalg.qr(torch.cat(ups, 1).float() / len(ups)),
        torch.linalg.qr(torch.cat(downs).float().T),
    )
    u, sizes, v = torch.linalg.svd(left.R @ right.R.T, full_matrices=False)
    root = sizes[:rank].sqrt()
    up, down = left.Q @ u[:, :rank] * root, root[:, None] * v[:rank] @ right.Q.T
    return up.half().contiguous(), down.half().contiguous()
