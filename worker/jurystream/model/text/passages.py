"""Cut a post into passages: the sentences that the encoder weighs, and that evidence points at."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import emoji
import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.markup import decode_entities, strip_tags
from jurystream.model.text.spelling import normalise

LINE = regex.compile(r"^ *+(?P<quote>>[> ]*+)?+(?P<words>.+)", regex.MULTILINE)
# A full stop after one letter or a digit is an abbreviation or an ordinal.
SENTENCE_END = regex.compile(
    r"""(?:[!?]|(?<!\b\p{L}|\d)\.)["'“”»«)]{0,2}(?=\ )|(?<=\p{Ll}{2})[.!?](?=[¿¡]|\p{Lu}\p{Ll})"""
)
PIECE = regex.compile(r"\S(?:.{0,238}\S)?(?!\S)")
PICTURE = r"\p{Extended_Pictographic}|\p{Regional_Indicator}{2}"
EMOJI = regex.compile(rf"({PICTURE})(?: ?\1)*+")
READABLE = regex.compile(rf"[\p{{L}}\p{{N}}]|{PICTURE}")


class Passage(NamedTuple):
    text: str
    start: int
    end: int
    quoted: bool


@dataclass(frozen=True, slots=True)
class Prepared:
    passages: list[Passage]
    draft: Draft

    def span(self, strongest: Passage, neighbour: Passage) -> tuple[int, int]:
        """Where a passage stands in the text as sent, in code points; with its neighbour, if they touch."""
        first, last = sorted((strongest, neighbour), key=lambda passage: passage.start)
        if last.start - first.end > 8:  # repeats of other passages lie between them
            first = last = strongest
        return self.draft.origin(first.start, last.end)


def prepare(text: str, html: bool = False) -> Prepared:
    """Normalise a post and split it. A repeated passage is read once; a blank post has none."""
    draft = Draft(text)
    if html:
        strip_tags(draft)
    decode_entities(draft)
    normalise(draft)
    distinct: dict[tuple[str, bool], Passage] = {}
    for passage in _with_symbols_attached(list(_split(draft.text))):
        distinct.setdefault((passage.text, passage.quoted), passage)
    return Prepared(list(distinct.values()), draft)


def _with_symbols_attached(passages: list[Passage]) -> list[Passage]:
    """An emoticon or a row of signs belongs to the sentence beside it. Stray full stops say nothing."""
    joined: list[Passage] = []
    for passage in [passage for passage in passages if passage.text.strip(".,;!? ")] or passages[:1]:
        last = joined[-1] if joined else passage
        worded = READABLE.search(last.text) and READABLE.search(passage.text)
        if joined and not worded and last.quoted == passage.quoted and passage.end - last.start < 300:
            joined[-1] = last._replace(text=f"{last.text} {passage.text}", end=passage.end)
        else:
            joined.append(passage)
    return joined


def _split(text: str) -> Iterator[Passage]:
    for line in LINE.finditer(text):
        start, end = line.span("words")
        for stop in [*(mark.end() for mark in SENTENCE_END.finditer(text, start, end)), end]:
            for piece in PIECE.finditer(text, start, stop):
                yield Passage(" ".join(piece[0].split()), piece.start(), piece.end(), bool(line["quote"]))
            start = stop


def model_input(passages: Iterable[Passage], lang: str) -> str:
    """What an encoder is sent: one passage a line, with emoji spelt out in the post's language."""
    text = "\n".join(passage.text for passage in passages)
    return text if text.isascii() else EMOJI.sub(lambda match: _emoji_name(match[1], lang), text)


@lru_cache(maxsize=4096)
def _emoji_name(picture: str, lang: str) -> str:
    name = emoji.demojize(picture, (" (", ") "), language=lang if lang in emoji.LANGUAGES else "en")
    return name.replace("_", " ")
