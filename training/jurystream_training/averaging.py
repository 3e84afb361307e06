"""The mean of the folds' fits: a small ensemble that costs a single pass."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor


def average(fits: Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    mean = {}
    for name in fits[0]:
        layer, _, part = name.rpartition(".")
        if part == "lora_up":
            down = f"{layer}.lora_down"
            mean[name], mean[down] = _adapter([each[name] for each in fits], [each[down] for each in fits])
        elif part != "lora_down":
            mean[name] = torch.stack([tensors[name] for tensors in fits]).mean(0)
    return mean


def _adapter(ups: list[Tensor], downs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The adapter that comes nearest to the mean of these, and is no larger than one of them."""
    rank = len(downs[0])
    left, right = (
        torch.linalg.qr(torch.cat(ups, 1).float() / len(ups)),
        torch.linalg.qr(torch.cat(downs).float().T),
    )
    u, sizes, v = torch.linalg.svd(left.R @ right.R.T, full_matrices=False)
    root = sizes[:rank].sqrt()
    up, down = left.Q @ u[:, :rank] * root, root[:, None] * v[:rank] @ right.Q.T
    return up.half().contiguous(), down.half().contiguous()
