"""A text under revision that remembers where each part of it came from."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

import regex

Edit = tuple[int, int, int, int]  # the new start and end, then the old ones
NEW_START = itemgetter(0)


class Aside(NamedTuple):
    """Words that stand outside the running text, such as a link's title. The span is in the first text."""

    text: str
    start: int
    end: int
    quoted: bool


class Effort:
    """What is left for a post's slow repairs, in letters searched. Past it, words are read as written."""

    left = 3000

    def spend(self, letters: int) -> bool:
        self.left = max(0, self.left - letters)
        return self.left > 0


class Draft:
    def __init__(self, text: str, effort: Effort | None = None) -> None:
        self.text = text
        self.effort = effort or Effort()
        self.asides: list[Aside] = []
        self._rounds: list[list[Edit]] = []

    def set_aside(self, text: str, match: regex.Match, quoted: bool = False) -> None:
        """Keep words from a match that `replace` is removing, to be read apart from their sentence."""
        self.asides.append(Aside(text, *self.origin(*match.span()), quoted))

    def replace(self, pattern: regex.Pattern, by: str | Callable[[regex.Match], str], first: int = 0) -> None:
        """A slow pattern skips the words before `first`, a place where a quick one found something."""
        edits: list[Edit] = []
        shift = 0

        def record(match: regex.Match) -> str:
            nonlocal shift
            new = by if isinstance(by, str) else by(match)
            start, end = match.span()
            if growth := len(new) - end + start:
                edits.append((start + shift, end + shift + growth, start, end))
                shift += growth
            return new

        self.text = pattern.sub(record, self.text, pos=self.text.rfind(" ", 0, first) + 1)
        if edits:
            self._rounds.append(edits)

    def origin(self, start: int, end: int) -> tuple[int, int]:
        """The span of the first text that became `text[start:end]`."""
        for edits in reversed(self._rounds):
            if index := bisect_right(edits, start, key=NEW_START):
                _, new_end, old_start, old_end = edits[index - 1]
                start = old_start if start < new_end else start - new_end + old_end
            if index := bisect_left(edits, end, key=NEW_START):
                _, new_end, _, old_end = edits[index - 1]
                end = old_end + max(0, end - new_end)
        return start, end
