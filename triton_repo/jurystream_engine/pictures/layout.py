"""Reading order: lines that stand together form a block, and blocks are read by panel and by column."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# All in heights of a line, which include its margins.
SAME_ROW = 0.45  # between the middles of two pieces of one line
WORD_GAP = 0.25
LINE_GAP = 0.6
OTHER_TYPE = 1.8  # a line this many times as high as its neighbour is a heading, or a watermark's neighbour


class Line(NamedTuple):
    text: str
    corners: np.ndarray  # 4 × 2, clockwise from the top of its first letter


def in_reading_order(lines: Sequence[Line]) -> list[list[Line]]:
    if not lines:
        return []
    boxes = _levelled(np.array([line.corners for line in lines], float))
    blocks = _blocks(boxes)
    outlines = np.array([[*boxes[block, :2].min(0), *boxes[block, 2:].max(0)] for block in blocks])
    order = _by_panels(outlines, np.arange(len(blocks)))
    return [[lines[index] for index in _by_rows(boxes, blocks[block])] for block in order]


def _levelled(corners: np.ndarray) -> np.ndarray:
    """Each line's box, after turning the page so that most of its writing runs from left to right."""
    along, down = corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]
    lengths, heights = np.hypot(*along.T), np.hypot(*down.T)
    directions = along / lengths.clip(1e-9)[:, None]
    cos, sin = directions[np.argmin(np.linalg.norm(directions[:, None] - directions, axis=2) @ lengths)]
    middles = corners.mean(1) @ np.array([[cos, -sin], [sin, cos]])
    halves = np.stack([lengths, heights], 1) / 2
    return np.hstack([middles - halves, middles + halves])


def _blocks(boxes: np.ndarray) -> list[np.ndarray]:
    left, top, right, bottom = boxes.T
    heights, middles = bottom - top, (top + bottom) / 2
    lower = np.minimum.outer(heights, heights)
    across = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    down = np.maximum.outer(top, top) - np.minimum.outer(bottom, bottom)
    beside = (np.abs(middles[:, None] - middles) <= SAME_ROW * lower) & (across <= WORD_GAP * lower)
    # A heading over two columns touches both, and must not join them.
    below = (
        (across < -lower / 2) & (down <= LINE_GAP * lower) & (middles - middles[:, None] > SAME_ROW * lower)
    )
    below &= np.maximum.outer(heights, heights) <= OTHER_TYPE * lower
    rows = _groups(beside)
    below &= _meets_one(below, rows, middles, heights)[:, None] & _meets_one(below.T, rows, middles, heights)
    blocks = _groups(beside | below | below.T)
    return [np.flatnonzero(blocks == block) for block in np.unique(blocks)]


def _meets_one(links: np.ndarray, rows: np.ndarray, middles: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """For each line: False if it is linked to two that stand apart at the same level."""
    apart = (rows[:, None] != rows) & (np.abs(middles[:, None] - middles) <= SAME_ROW * heights)
    return np.array([not apart[np.ix_(linked, linked)].any() for linked in links])


def _groups(links: np.ndarray) -> np.ndarray:
    """For each line, the first that it is linked to, directly or through others."""
    groups = np.arange(len(links))
    for one, other in np.argwhere(np.triu(links, 1)):
        first, second = sorted(groups[[one, other]])
        groups[groups == second] = first
    return groups


def _by_rows(boxes: np.ndarray, block: np.ndarray) -> list[int]:
    middles, heights = (boxes[:, 1] + boxes[:, 3]) / 2, boxes[:, 3] - boxes[:, 1]
    block = block[np.argsort(middles[block])]
    rows = np.cumsum(np.diff(middles[block], prepend=-np.inf) > SAME_ROW * heights[block])
    return block[np.lexsort((boxes[block, 0], rows))].tolist()


def _by_panels(outlines: np.ndarray, blocks: np.ndarray) -> list[int]:
    """Cut the page along its widest empty strip, and read the upper or left part first."""
    if len(blocks) == 1:
        return blocks.tolist()
    cuts = []
    for axis in (1, 0):
        order = blocks[np.argsort(outlines[blocks, axis])]
        gaps = outlines[order[1:], axis] - np.maximum.accumulate(outlines[order[:-1], axis + 2])
        cuts.append((gaps.max(), np.split(order, [gaps.argmax() + 1])))
    _, parts = max(cuts, key=lambda cut: cut[0])
    return [block for part in parts for block in _by_panels(outlines, part)]
