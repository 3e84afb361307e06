"""A German answer from an imagined panel. The labels and `likely` each suit their own metric."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from jurystream.model.manifest import Share
from jurystream.schemes.apportionment import apportion
from jurystream.schemes.germs.labels import SEVERITIES, flags, spread
from jurystream.schemes.germs.outcomes import tallies, tally_chances
from jurystream.schemes.scheme import Answer, Dial, Parameters

LARGEST_EXACT = 11  # seats: 1,365 tallies
LADDER = ["bin_one", "bin_maj", "bin_all"]  # each implies those before it
Threshold = Annotated[Share, Dial.between(0.15, 0.75)]


class Panel(Parameters):
    # How a panel's votes hang together: see `tally_chances`.
    scale: float = 1.0
    shift: float = 0.0
    spread: float = 1.0
    slope: float = 0.0
    # The chance from which each flag is raised.
    bin_one: Threshold = 0.5
    bin_maj: Threshold = 0.5
    bin_all: Threshold = 0.5
    # Macro F1 counts a rare severity as much as a common one. So each has a weight, which says how much rarer
    # it is than the first, and one dial says how much that counts.
    weight_0: PositiveFloat = 1.0
    weight_1: PositiveFloat = 1.0
    weight_2: PositiveFloat = 1.0
    weight_3: PositiveFloat = 1.0
    weight_4: PositiveFloat = 1.0
    rarity: Annotated[float, Dial.between(0, 1.2)] = 1.0


class Table(NamedTuple):
    flags: np.ndarray  # tally × flag
    modes: np.ndarray  # tally × severity: whether it is a most frequent one
    distances: np.ndarray  # tally × tally: subtask 2's score for guessing one when the other is true


def _distances(shares: np.ndarray) -> np.ndarray:
    """Jensen-Shannon distances between all pairs of rows. A worker has no SciPy."""

    def information(share: np.ndarray) -> np.ndarray:
        return -share * np.log2(np.maximum(share, 1e-12))

    divergence = sum(
        information((c + c[:, None]) / 2) - (information(c) + information(c)[:, None]) / 2 for c in shares.T
    )
    return np.sqrt(np.maximum(divergence, 0))


@cache
def _table(seats: int) -> Table:
    votes = tallies(seats, len(SEVERITIES))
    raised = [[flags(seats - none, seats)[name] for name in LADDER] for none in votes[:, 0]]
    shares = votes / seats
    both = _distances(shares) + _distances(np.stack([shares[:, 0], 1 - shares[:, 0]], axis=1))
    return Table(np.array(raised), votes == votes.max(1, keepdims=True), both / 2)


def decode(panels: Sequence[np.ndarray], parameters: Panel) -> list[Answer]:
    by_size = defaultdict(list)
    for row, panel in enumerate(panels):
        by_size[len(panel)].append(row)
    answers = {}
    for seats, rows in by_size.items():
        alike = np.array([panels[row] for row in rows])
        if seats > LARGEST_EXACT:  # so many votes stay close to their expected shares
            likely = np.array([apportion(seats, panel.mean(0)) for panel in alike])
            sexist, modes = seats - likely[:, 0], likely.argmax(1)
        else:
            sexist, modes, likely = _best_guesses(alike, parameters)
        guesses = zip(rows, sexist.tolist(), modes.tolist(), (likely / seats).tolist(), strict=True)
        for row, count, mode, shares in guesses:
            answers[row] = Answer({**flags(count, seats), "multi_maj": SEVERITIES[mode]}, spread(shares))
    return [answers[row] for row in range(len(panels))]


def _best_guesses(panels: np.ndarray, p: Panel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each post: a number of sexist votes that gives its flags, its commonest severity, and a tally."""
    seats = panels.shape[1]
    table, votes = _table(seats), tallies(seats, len(SEVERITIES))
    chances = tally_chances(panels, p.scale, p.shift, p.spread, p.slope)

    # How many call it sexist: none, some, most or all.
    raised = chances @ table.flags >= [p.bin_one, p.bin_maj, p.bin_all]
    kinds = table.flags.sum(1)
    kind = np.logical_and.accumulate(raised, axis=1).sum(1)
    kind = np.array([kinds[kinds <= wanted].max() for wanted in range(4)])[kind]  # tiny panels lack some
    sexist = seats - votes[(kinds == kind[:, None]).argmax(1), 0]

    # The commonest severity, of those that such a panel can have.
    weights = np.array([p.weight_0, p.weight_1, p.weight_2, p.weight_3, p.weight_4]) ** p.rarity
    merit = chances @ (table.modes / table.modes.sum(1, keepdims=True)) * weights
    possible = np.array([table.modes[kinds == each].any(0) for each in range(4)])
    mode = np.where(possible[kind], merit, -1).argmax(1)

    # The tally nearest to the true votes in expectation.
    return sexist, mode, votes[(chances @ table.distances).argmin(1)]
