"""An English or Spanish answer from an imagined panel. The labels and `likely` each suit their own metric."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from jurystream.model.manifest import Share
from jurystream.schemes.apportionment import apportion
from jurystream.schemes.binary import YesOrNo, bold_votes, shares_and_seats
from jurystream.schemes.exist.labels import hard_labels, spread
from jurystream.schemes.scheme import Answer, Details, Dial

SexistFrom = Annotated[Share, Dial.between(0.35, 0.65)]
CategoryFrom = Annotated[Share, Dial.between(0.1, 0.46)]


class Panel(YesOrNo):
    """ICM-Soft charges twice as much for too low a share as for too high a one, so `likely` is bold."""

    sexist: SexistFrom = 0.5
    boldness: Annotated[float, Dial.between(0.8, 3.2)] = 1.0
    lean: Annotated[float, Dial.between(-0.9, 0.9)] = 0.0
    category: CategoryFrom = 1 / 3
    intention_boldness: Annotated[float, Dial.between(0.6, 3)] = 1.0
    weight_direct: Annotated[float, Dial.between(0.6, 3)] = 1.0
    category_boldness: Annotated[float, Dial.between(0.8, 2)] = 1.0
    category_lean: Annotated[float, Dial.between(-0.45, 0.15)] = 0.0


def decode(source: str, panels: Sequence[np.ndarray], details: Details, p: Panel) -> list[Answer]:
    """`details` has the chance of each intention and category in a yes vote."""
    shares, seats = (column[:, None] for column in shares_and_seats(panels))
    sexist, yes = shares >= p.sexist, bold_votes(shares, seats, p) / seats
    intention = details["intention"].copy()
    intention[:, 0] *= p.weight_direct
    intention **= p.intention_boldness
    intention /= intention.sum(1, keepdims=True)
    chances = shares * details["categories"]
    whys = apportion(np.round(yes * seats), intention) / seats
    kinds = np.minimum((seats * chances * p.category_boldness + p.category_lean).clip(0).round() / seats, yes)
    columns = (column.tolist() for column in (sexist[:, 0], yes[:, 0], intention, whys, chances, kinds))
    return [
        Answer(hard_labels(source, label, reasons, chance, p.category), spread(source, share, why, kind))
        for label, share, reasons, why, chance, kind in zip(*columns, strict=True)
    ]
