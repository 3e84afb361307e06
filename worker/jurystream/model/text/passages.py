"""Cut a post into passages: the sentences that the encoder weighs, and that evidence points at."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import emoji
import regex

from jurystream.model.text.chat import strip_chat_markup
from jurystream.model.text.draft import Aside, Draft
from jurystream.model.text.letters import normalise_letters, repair_encoding
from jurystream.model.text.lexicon import is_crude
from jurystream.model.text.links import drop_links
from jurystream.model.text.markdown import strip_emphasis, strip_markdown
from jurystream.model.text.markup import decode_entities, strip_forum_tags, strip_html
from jurystream.model.text.names import drop_masks, drop_mentions
from jurystream.model.text.spelling import normalise_words

LONGEST = 240  # characters of a passage
QUOTE_MARKS = " >"
# Most posts have no character that could be markup or a disguised letter.
ANY_SIGN = re.compile(r"""[^a-zA-Z0-9 ,.;?!'"()%äöüßÄÖÜáéíóúñàâãçèêìòôõù]""")
ANY_STOP = re.compile(r"[.!?].")
# A full stop after one letter or a digit is an abbreviation or an ordinal.
SENTENCE_END = regex.compile(
    r"""[.!?](?:(?<!\b\p{L}\.|\d\.)["'“”»«)]{0,2}(?=\ )|(?<=\p{Ll}{2}.)(?=[¿¡]|\p{Lu}\p{Ll}))"""
)
PIECE = regex.compile(r"\S(?:.{0,238}\S)?(?!\S)")
PICTURE = r"\p{Extended_Pictographic}|\p{Regional_Indicator}{2}"
EMOJI = regex.compile(rf"({PICTURE})(?: ?\1)*+")
# Emoji that beat time between words: the same one twice, or any three times.
BEAT = regex.compile(
    r"""(?<=\w[,.!]?\ ?)(?:(?P<same>\p{ExtPict})\p{ExtPict}*+\ ?(?:[\w'’,.!]++\ ?){1,2}+(?=(?P=same))
                          (?:(?P=same)\p{ExtPict}*+\ ?(?:[\w'’,.!]++\ ?){1,2}(?=(?P=same))){0,40}
                          (?P=same)\p{ExtPict}*+\ ?\w[\w'’]*+
                        | (?:\p{ExtPict}++\ ?\w[\w'’,]*+\ ?){2,40}\p{ExtPict}++\ ?\w[\w'’]*+)""",
    regex.VERBOSE,
)
PICTOGRAPH = regex.compile(r"\p{ExtPict}")
TWO_PICTURES = re.compile("[\u2190-\U0001faff][^\u2190-\U0001faff]{1,60}+[\u2190-\U0001faff]")
TWO_WORDS = re.compile(r"\w[^\w ]*+ \W*+\w")
READABLE = regex.compile(rf"[\p{{L}}\p{{N}}]|{PICTURE}")


class Passage(NamedTuple):
    text: str
    start: int
    end: int
    quoted: bool
    aside: bool = False  # from a link or a tag; `start` and `end` are then in the text as sent


@dataclass(frozen=True, slots=True)
class Prepared:
    passages: list[Passage]
    draft: Draft

    def span(self, passage: Passage) -> tuple[int, int]:
        """Where a passage stands in the text as sent, in code points."""
        return (
            (passage.start, passage.end) if passage.aside else self.draft.origin(passage.start, passage.end)
        )


def prepare(text: str, html: bool = False) -> Prepared:
    """Normalise a post and split it. A repeated passage is read once; a blank post has none."""
    draft = Draft(text)
    if html:
        strip_html(draft)
    passages = _read(draft)
    if len(passages) < 2 and not draft.asides:
        return Prepared(passages, draft)
    for aside in _first_of_each(draft.asides):
        inner = Draft(aside.text, draft.effort)
        words = [passage.text for passage in _read(inner)]
        words += [passage.text for nested in inner.asides for passage in _split(_one_line(nested.text))]
        passages += [Passage(line, aside.start, aside.end, aside.quoted, aside=True) for line in words]
    distinct: dict[tuple[str, bool], Passage] = {}
    for passage in passages:
        distinct.setdefault((passage.text, passage.quoted), passage)
    return Prepared(list(distinct.values()), draft)


def _first_of_each(asides: list[Aside]) -> Iterable[Aside]:
    first: dict[tuple[str, bool], Aside] = {}
    for aside in asides:
        first.setdefault((aside.text, aside.quoted), aside)
    return first.values()


def _strip_signs(draft: Draft) -> None:
    decode_entities(draft)
    repair_encoding(draft)
    normalise_letters(draft)
    strip_chat_markup(draft)
    strip_forum_tags(draft)
    strip_markdown(draft)
    drop_masks(draft)
    drop_links(draft)
    drop_mentions(draft)
    strip_emphasis(draft)  # after links and names, whose underscores are their own


def _read(draft: Draft) -> list[Passage]:
    if ANY_SIGN.search(draft.text) or "www." in draft.text:
        _strip_signs(draft)
    normalise_words(draft)
    if not draft.text.isascii() and TWO_PICTURES.search(draft.text):
        draft.replace(BEAT, _emoji_last)
    passages = list(_split(draft.text))
    return _with_sentences_mended(_with_symbols_attached(passages)) if len(passages) > 1 else passages


def _emoji_last(beat: regex.Match) -> str:
    return f" {PICTOGRAPH.sub(' ', beat[0])} {''.join(dict.fromkeys(PICTOGRAPH.findall(beat[0])))}"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _with_symbols_attached(passages: list[Passage]) -> list[Passage]:
    """An emoticon or a row of signs belongs to the sentence beside it. Stray full stops say nothing."""
    if all(passage.text[0].isalpha() for passage in passages):
        return passages
    joined: list[Passage] = []
    for passage in [passage for passage in passages if passage.text.strip(".,;!? ")] or passages[:1]:
        last = joined[-1] if joined else passage
        worded = READABLE.search(last.text) and READABLE.search(passage.text)
        if joined and not worded and last.quoted == passage.quoted and passage.end - last.start < 300:
            joined[-1] = Passage(f"{last.text} {passage.text}", last.start, passage.end, last.quoted)
        else:
            joined.append(passage)
    return joined


def _with_sentences_mended(passages: list[Passage]) -> list[Passage]:
    """Join what may be one sentence, cut up by signs or line breaks.

    The pieces that could say something alone stay too, so that joining never drowns one of them.
    """
    mended: list[Passage] = []
    pieces = passages[:1]
    for passage in passages[1:]:
        if passage.end - pieces[0].start > LONGEST or not _runs_on(pieces[-1], passage):
            mended += _joined(pieces) if len(pieces) > 1 else pieces
            pieces = []
        pieces.append(passage)
    return mended + (_joined(pieces) if len(pieces) > 1 else pieces)


def _runs_on(first: Passage, second: Passage) -> bool:
    if first.quoted != second.quoted:
        return False
    gaps = first.text.count(" "), second.text.count(" ")
    if first.text[-1] in ".?":
        return max(gaps) < 2
    if first.text[-1] == "!":
        return max(gaps) < 2 or (second.text[0].islower() and min(gaps) < 3)
    return max(gaps) < 3 or (second.text[0].islower() and first.text[-1] not in ':)"')


def _joined(pieces: list[Passage]) -> list[Passage]:
    first, last = pieces[0], pieces[-1]
    if len(pieces) == 2 and first.text[-1] in ".!?" and not last.text[0].islower():  # "Thanks! Well said."
        return pieces
    words = [piece.text.rstrip(".!? ") for piece in pieces]
    text = " ".join([*words[:-1], last.text])
    if not text.isascii() and TWO_PICTURES.search(text):
        text = BEAT.sub(_emoji_last, text)
    whole = Passage(_one_line(text), first.start, last.end, first.quoted)
    alone = [
        piece
        for piece, word in zip(pieces, words, strict=True)
        if len(pieces) == 2 or is_crude(word) or (" " in word and TWO_WORDS.search(word))
    ]
    return sorted([whole, *alone], key=lambda passage: (passage.start, passage.end))


def _split(text: str) -> Iterator[Passage]:
    end = -1
    for line in text.split("\n"):
        end += len(line) + 1
        start = end - len(line.lstrip(QUOTE_MARKS))
        quoted = ">" in text[end - len(line) : start]
        stops = (
            [mark.end() for mark in SENTENCE_END.finditer(text, start, end)] if ANY_STOP.search(line) else []
        )
        for stop in (*stops, end):
            sentence = text[start:stop].lstrip()
            if len(sentence) > LONGEST:
                for piece in PIECE.finditer(text, start, stop):
                    yield Passage(_one_line(piece[0]), piece.start(), piece.end(), quoted)
            elif words := sentence.rstrip():
                first = stop - len(sentence)
                yield Passage(_one_line(words) if "  " in words else words, first, first + len(words), quoted)
            start = stop


def model_input(passages: Iterable[Passage], lang: str) -> str:
    """What an encoder is sent: one passage a line, with emoji spelt out in the post's language."""
    text = "\n".join(passage.text for passage in passages)
    return text if text.isascii() else EMOJI.sub(lambda match: _emoji_name(match[1], lang), text)


@lru_cache(maxsize=4096)
def _emoji_name(picture: str, lang: str) -> str:
    name = emoji.demojize(picture, (" (", ") "), language=lang if lang in emoji.LANGUAGES else "en")
    return name.replace("_", " ")
