"""The exact distribution of a panel's votes, from each seat's probabilities."""

from functools import cache

import numpy as np

from jurystream.model.readout import softmax

# Annotators agree more than independent draws would, since the model can be wrong about the post itself.
# That shared error is a normal variable, integrated out at these nodes.
NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
NODE_WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


@cache
def tallies(seats: int, labels: int) -> np.ndarray:
    """Every way to count `seats` votes over the labels."""
    if labels == 1:
        return np.array([[seats]])
    return np.array(
        [[first, *rest] for first in range(seats + 1) for rest in tallies(seats - first, labels - 1)]
    )


@cache
def _after_a_vote(seats: int, labels: int) -> np.ndarray:
    """Label × tally: which tally of one seat more each vote leads to."""
    index = {tuple(tally): at for at, tally in enumerate(tallies(seats + 1, labels))}
    steps = np.eye(labels, dtype=int)
    return np.array([[index[tuple(tally + step)] for tally in tallies(seats, labels)] for step in steps])


def tally_chances(panels: np.ndarray, scale: float, shift: float, spread: float, slope: float) -> np.ndarray:
    """Post × tally, from post × seat × label.

    The shared error, of size `spread`, moves the odds of a sexist vote, and by `slope` more for each
    step in severity. `scale` and `shift` restore the calibration that it would blur.
    """
    posts, seats, labels = panels.shape
    level = np.arange(labels)
    error = NODES[:, None] * np.where(level > 0, spread + slope * (level - 1), 0) + shift * (level > 0)
    votes = softmax(scale * np.log(panels + 1e-9)[:, :, None] + error)
    votes = np.ascontiguousarray(votes.transpose(1, 3, 0, 2), np.float32)  # seat × label × post × node
    chances = np.ones((1, posts, len(NODES)), np.float32)
    for seat in range(seats):
        grown = np.zeros((len(tallies(seat + 1, labels)), posts, len(NODES)), np.float32)
        for label, leads_to in enumerate(_after_a_vote(seat, labels)):
            grown[leads_to] += chances * votes[seat, label]
        chances = grown
    return (chances @ NODE_WEIGHTS).T
