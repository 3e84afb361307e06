"""A German verdict as one imagined panel: the labels say which kind of panel, and `likely` is its votes."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from jurystream.messages import Labels, Spread
from jurystream.questions import SEVERITIES, germs_flags, germs_spread
from jurystream.systems.outcomes import apportion, tallies, tally_chances

LARGEST_EXACT = 11  # seats: 1,365 tallies
SHAPE = {"jury.scale": 1.0, "jury.shift": 0.0, "jury.spread": 1.0, "jury.slope": 0.0}
FLAGS = ["bin_one", "bin_maj", "bin_all"]  # each implies those before it


class Table(NamedTuple):
    flags: np.ndarray  # tally × flag
    modes: np.ndarray  # tally × severity: whether it is a most frequent one
    distances: np.ndarray  # tally × tally: subtask 2's score for guessing one when the other is true


def _distances(shares: np.ndarray) -> np.ndarray:
    """Jensen-Shannon distances between all pairs of rows. SciPy would double the worker's start-up time."""

    def information(share: np.ndarray) -> np.ndarray:
        return -share * np.log2(np.maximum(share, 1e-12))

    divergence = sum(
        information((c + c[:, None]) / 2) - (information(c) + information(c)[:, None]) / 2 for c in shares.T
    )
    return np.sqrt(np.maximum(divergence, 0))


@cache
def _table(seats: int) -> Table:
    votes = tallies(seats, len(SEVERITIES))
    flags = [[germs_flags(seats - none, seats)[name] for name in FLAGS] for none in votes[:, 0]]
    shares = votes / seats
    both = _distances(shares) + _distances(np.stack([shares[:, 0], 1 - shares[:, 0]], axis=1))
    return Table(np.array(flags), votes == votes.max(1, keepdims=True), both / 2)


def decode(panels: np.ndarray, thresholds: Mapping[str, float]) -> list[tuple[Labels, Spread]]:
    """From post × seat × severity."""
    seats = panels.shape[1]
    if seats > LARGEST_EXACT:  # so many votes stay close to their expected shares
        votes = np.array([apportion(seats, panel.mean(0)) for panel in panels])
        modes = votes.argmax(1)
    else:
        votes, modes = _best_guess(panels, thresholds)
    return [
        (
            {**germs_flags(seats - tally[0], seats), "multi_maj": SEVERITIES[mode]},
            germs_spread([count / seats for count in tally]),
        )
        for tally, mode in zip(votes.tolist(), modes.tolist(), strict=True)
    ]


def _best_guess(panels: np.ndarray, thresholds: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
    table = _table(panels.shape[1])
    chances = tally_chances(panels, *(thresholds.get(name, usual) for name, usual in SHAPE.items()))

    # How many call it sexist: none, some, most or all. Keep the tallies of that kind.
    raised = chances @ table.flags >= [thresholds.get(f"jury.{name}", 0.5) for name in FLAGS]
    kinds = table.flags.sum(1)
    kind = np.logical_and.accumulate(raised, axis=1).sum(1)
    kind = np.array([kinds[kinds <= wanted].max() for wanted in range(4)])[kind]  # tiny panels lack some
    fitting = kinds == kind[:, None]

    # The commonest severity. Macro F1 counts rare ones as much as common ones, so they get a weight.
    weights = [thresholds.get(f"jury.weight_{level}", 1.0) for level in range(len(SEVERITIES))]
    merit = chances @ (table.modes / table.modes.sum(1, keepdims=True)) * weights
    possible = np.array([table.modes[kinds == each].any(0) for each in range(4)])
    mode = np.where(possible[kind], merit, -1).argmax(1)
    fitting &= table.modes.T[mode]

    # Of the tallies that are left, the one nearest to the true votes in expectation.
    best = np.where(fitting, chances @ table.distances, np.inf).argmin(1)
    return tallies(panels.shape[1], len(SEVERITIES))[best], mode
