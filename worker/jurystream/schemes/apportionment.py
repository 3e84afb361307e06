"""From shares to whole votes."""

import numpy as np


def apportion(votes: int | np.ndarray, shares: np.ndarray) -> np.ndarray:
    """In proportion to the shares along the last axis, by largest remainder."""
    exact = votes * shares / shares.sum(-1, keepdims=True)
    whole = exact.astype(int)
    ranks = (whole - exact).argsort(kind="stable").argsort()
    return whole + (ranks < votes - whole.sum(-1, keepdims=True))
