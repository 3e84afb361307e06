"""Batches in few shapes. OpenVINO makes kernels for each new one, which takes milliseconds and megabytes."""

from collections.abc import Iterator, Sequence

import numpy as np

from jurystream_engine.windows import Batch, Window

BUDGET = 192  # tokens in one batch, for each thread
LEAST_BUDGET, MOST_BUDGET = 384, 1536
WASTE = 16  # further padding that costs less than a further batch would


def rounded_up(tokens: int) -> int:
    """To one of 4, 8, ... 32, 40, 48, 56, 64, 80, 96, ...: four sizes for each doubling."""
    step = max(4, 2 ** (tokens - 1).bit_length() // 8)
    return tokens + -tokens % step


def in_few_shapes(windows: Sequence[Window], threads: int = 1) -> Iterator[list[Window]]:
    """Batches of 1, 2, 4, 8, ... windows of like length."""
    budget = min(max(BUDGET * threads, LEAST_BUDGET), MOST_BUDGET)
    ordered = sorted(windows, key=lambda window: -len(window.ids))
    sizes, start = [rounded_up(len(window.ids)) for window in ordered], 0
    while start < len(ordered):
        rows = 1
        while len(more := sizes[start : start + 2 * rows]) == 2 * rows:
            if (tokens := more[0] * len(more)) > budget or tokens - sum(more) > WASTE:
                break
            rows *= 2
        yield ordered[start : start + rows]
        start += rows


def filled(batch: Batch) -> Batch:
    """Padded to its rounded length, and to a piece for every four tokens, or for each token."""
    rows, pieces, tokens = batch.pieces.shape
    size = rounded_up(tokens)
    ids, mask = np.zeros((2, rows, size), np.int64)
    shares = np.zeros((rows, size // 4 if pieces <= size // 4 else size, size), np.float32)
    ids[:, :tokens], mask[:, :tokens], shares[:, :pieces, :tokens] = batch
    return Batch(ids, mask, shares)
