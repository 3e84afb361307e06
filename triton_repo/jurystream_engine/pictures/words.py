"""From a picture's bytes to its words, and where each line of them stands."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jurystream.model.sight import MAX_LINES, Place, Sight, UnreadError
from jurystream_engine.pictures.frames import View, views
from jurystream_engine.pictures.layout import Line, in_reading_order
from jurystream_engine.pictures.lines import SURE, LineReader

LEGIBLE = 0.6  # a line's sureness. Patterns pass for a few letters, so those must be sure
FEW_LETTERS = 3
LONG = 4  # heights. Whatever is found in this shape is writing
FEWEST_LETTERS = 0.4  # for each height of its length. A script that the network lacks comes out nearly blank
BROKEN_WORD = re.compile(r"[^\W\d]{2}-\Z")


class Block(NamedTuple):
    view: int
    text: str
    places: list[Place]

    @property
    def letters(self) -> str:
        return "".join(filter(str.isalnum, self.text)).casefold()


def look(data: bytes, reader: LineReader) -> Sight:
    blocks: list[Block] = []
    illegible = False
    for number, view in enumerate(views(data)):
        if len(outlines := reader.find(view.image)) > MAX_LINES:
            raise UnreadError("too_large", f"it has more than {MAX_LINES} lines of writing")
        lines, mostly_lost = _legible([reader.read(view.image, corners) for corners in outlines])
        blocks += [Block(number, *_joined(block, view)) for block in in_reading_order(lines)]
        illegible |= mostly_lost
    text, places = "", []
    for block in _without_repeats(blocks):
        text += "\n" * bool(text)
        places += [x._replace(start=x.start + len(text), end=x.end + len(text)) for x in block.places]
        text += block.text
    sight = Sight(text, places, *view.size)
    cause = "most of its writing is illegible, or in a script that the recogniser lacks"
    return sight._replace(fault="not_read", cause=cause) if illegible else sight


def _legible(readings: Sequence[tuple[Line, float]]) -> tuple[list[Line], bool]:
    """The lines that were read, and whether those that were not take up more room."""
    lines, balance = [], 0.0
    for line, sureness in readings:
        length, height = np.linalg.norm(line.corners[[1, 3]] - line.corners[0], axis=1)
        letters = len(line.text.replace(" ", ""))
        read = sureness >= (LEGIBLE if letters > FEW_LETTERS else SURE)
        if read:
            lines.append(line)
        if read and letters * height >= FEWEST_LETTERS * length:
            balance += length * height
        elif length >= LONG * height:
            balance -= length * height
    return lines, bool(balance < 0)


def _joined(lines: Sequence[Line], view: View) -> tuple[str, list[Place]]:
    text, places = "", []
    for line in lines:
        text = text[:-1] if BROKEN_WORD.search(text) and line.text[0].isalpha() else text + " " * bool(text)
        corners = (line.corners * view.size / view.image.size).round().astype(int)
        box = (*corners.min(0).tolist(), *corners.max(0).tolist())
        places.append(Place(len(text), len(text) + len(line.text), view.frame, box))
        text += line.text
    return text, places


def _without_repeats(blocks: Sequence[Block]) -> list[Block]:
    """A caption stays for many frames, or is typed out over them. Its fullest reading is kept."""
    letters = [block.letters for block in blocks]
    kept: list[int] = []
    for at in sorted(range(len(blocks)), key=lambda at: -len(letters[at])):
        others = (letters[other] for other in kept if blocks[other].view != blocks[at].view)
        if letters[at] and not any(other.startswith(letters[at]) for other in others):
            kept.append(at)
    return [blocks[at] for at in sorted(kept)]
