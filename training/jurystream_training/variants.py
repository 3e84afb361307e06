"""Decide on validation data which rows a gated stage should be fitted on: all, or only unsettled ones."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from jurystream.datasets.item import Item
from jurystream.model.readout import softmax
from jurystream_training.lessons import AGREED, Lesson

VARIANT = "_unsettled"


def choose_rows(
    lessons: Mapping[str, Lesson], items: Sequence[Item], logits: Mapping[str, np.ndarray]
) -> dict[str, str]:
    """For each stage to keep, its final name. Rivals are judged on the posts that a gate would pass on."""
    names = {stage: stage.removesuffix(VARIANT) for stage in logits}
    for variant, plain in list(names.items()):
        if variant == plain or plain not in logits:
            continue
        memes = plain.startswith("meme_")
        yes = softmax(logits["meme_votes" if memes else "votes"][:, :2])[:, 1]
        contested = {
            row: target.shares
            for row, item in enumerate(items)
            if 1 - AGREED < yes[row] < AGREED
            and (item.source == "memes") == memes
            and (target := lessons[plain].target(item))
        }
        shares = np.array(list(contested.values())).reshape(-1, 2)
        losses = {
            stage: float(
                -(shares * np.log(softmax(logits[stage][list(contested)]))).sum() / max(len(shares), 1)
            )
            for stage in (plain, variant)
        }
        print(
            f"{plain}: log loss {losses[plain]:.3f} from all rows, {losses[variant]:.3f} from unsettled",
            file=sys.stderr,
        )
        del names[variant if losses[plain] <= losses[variant] else plain]
    return names
