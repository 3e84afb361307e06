"""A fitted bundle's scores as labels: for a small encoder to learn from, or to keep what a bundle knew."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jurystream.datasets.disk_list import DiskList
from jurystream.model.bundle import Bundle
from jurystream.model.read_once import ReadOnce
from jurystream.schemes.binary import STANCE
from jurystream.schemes.item import Item
from jurystream.schemes.scheme import VOTES
from jurystream.systems.stages import Case, Stages
from jurystream_training.examples import OFFENDS, encoder_text
from jurystream_training.fitting import BLOCK
from jurystream_training.held_out import Fitted


def model_labelled(items: Iterable[Item], teacher: Bundle, work: Path) -> Iterator[Item]:
    posts = DiskList(item for item in items if encoder_text(item))
    fitted = Fitted(teacher, work)
    for start in range(0, len(posts), BLOCK):
        block = posts[start : start + BLOCK]
        cases = [Case(item.post, encoder_text(item, teacher.manifest.emoji_language)) for item in block]
        stages = Stages(teacher, "forum", ReadOnce(teacher, fitted.infer))
        yield from asyncio.run(with_scores(block, cases, stages))


async def with_scores(items: Sequence[Item], cases: Sequence[Case], stages: Stages) -> list[Item]:
    """The posts, with the bundle's shares for each question that they have no votes on."""
    scheme, shares = stages.scheme, await stages.panel_shares(cases)
    details = {stage: await stages.shares(stage, cases) for stage in scheme.details}
    spreads = scheme.expected(stages.source, shares, details)
    for name, stage in stages.bundle.stages.items() if scheme.decides else ():
        for spread, row in zip(spreads, (await stages.shares(name, cases)).tolist(), strict=True):
            spread |= {} if name == VOTES else {name: dict(zip(stage.labels, row, strict=True))}
    labelled = []
    for item, spread, score in zip(items, spreads, (1 - shares[:, 0]).tolist(), strict=True):
        if score < OFFENDS:  # then there is nothing to have a stance on
            spread.pop(STANCE, None)
        labelled.append(
            replace(item, soft=spread | item.soft, share=score if item.share is None else item.share)
        )
    return labelled
