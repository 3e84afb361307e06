"""Undo the spellings that people use to get past a filter."""

import re
import unicodedata
from functools import lru_cache

import emoji
import ftfy
import regex
from confusable_homoglyphs.confusables import confusables_data

from jurystream.model.text.draft import Draft
from jurystream.model.text.words import JOINT, SHORTEST_RUN, separate_words

NATIVE = "äöüÄÖÜßáéíóúñÁÉÍÓÚÑ"
INVISIBLE = regex.compile(
    r"\x1b\[[0-9;]{0,20}m"  # a terminal's colour code
    r"|[[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Cs}\p{Emoji_Modifier}]--[\t\n\r\x0b\x0c\x85]]",
    regex.V1,
)
UNUSUAL = regex.compile(rf"\P{{M}}?\p{{M}}++|[^\n -~{NATIVE}]")
MARK = regex.compile(r"\p{M}")
LATIN_NAME = regex.compile(r"LATIN (?:(CAPITAL )|SMALL )?LETTER (?:SMALL CAPITAL |DOTLESS )?([A-Z])\b")
LATIN = regex.compile(r"\p{Latin}")
FOREIGN = regex.compile(rf"[\p{{L}}--[a-zA-Z{NATIVE}]]", regex.V1)
WORD = regex.compile(r"\p{L}+")
# Shapes that pass for a Latin letter in running text, but that Unicode's table leaves out.
NEAR_SHAPES = dict(zip("вкмнптиєёӓӧεηκτωχμ", "bkmhntueeäöenktwxu", strict=True))

# A lead byte of UTF-8 and the byte after it, as Latin-1 or Windows-1252 shows them.
ANY_GARBLED = re.compile("[ÂÃÄÅÐÑâïð][\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
UNBROKEN = regex.compile(r"[^ \n]{1,240}")
ANY_INDICATOR = re.compile("[\U0001f1e6-\U0001f1ff\U0001f3f4]")
INDICATOR = regex.compile(r"\p{Regional_Indicator}")
INDICATOR_RUN = regex.compile(r"\p{Regional_Indicator}+")
INDICATORS = regex.compile(r"\p{Regional_Indicator}(?:[ \p{Cf}\ufe0f]*+\p{Regional_Indicator})*+")
FLAG = regex.compile(r"\p{Regional_Indicator}{2}|\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f")
BACKWARDS = regex.compile("\u202e([^\u202c\n]*+)")
BLANK = regex.compile("[\u115f\u1160\u3164\uffa0]")
HASHTAG = regex.compile(r"#(?<!\w#)(\w+)")
SPACED = regex.compile(
    r"""(?<![\w'’])[\p{L}013457](?P<gap>\.\ |\ {1,3}+|[\n,._*/|+~·-])[\p{L}013457]
        (?:(?P=gap)[\p{L}013457]){1,500}(?![\w'’])
      | (?<=\ \ |^)\p{L}(?P<gap>\ )\p{L}(?=\ \ )""",
    regex.VERBOSE,
)
LEET = str.maketrans("013457@$!", "oieastasi")
LEET_WORD = regex.compile(r"(?<![\w@$])(?=\p{L}*+(?:[013457@$]|!\p{Ll}))(?:[\p{L}\d@$]|!(?=\p{Ll}))++")
LEET_SHAPE = regex.compile(r"\p{L}[013457@$!]{1,2}\p{L}|^[013457$](?:\p{Ll}{4}|\p{Lu}{4})|\p{Ll}{3}[0134@$]$")
STRETCHED = regex.compile(r"(?i)([^\d\s])\1{3,}|(?P<vowel>[aouäöü])(?P=vowel){2}")
ENDLESS_WORD = regex.compile(r"(?<!\S)\S{61,}")

ANY_UNUSUAL = re.compile(rf"[^\n -~{NATIVE}]")
ANY_LOOK_ALIKE = re.compile(rf"[^\x00-\x7f{NATIVE}](?<!\W)")
ANY_LEET = re.compile(r"[013457@$!](?:[^\W\d]|(?<=[^\W\d][^!]))")
ANY_SPACED = re.compile(r"[\W_][^\W_][\W_]{1,3}[^\W_](?![^\W_])")
# A text's outline, which is quick to search, has "a" for a letter or digit and a space for the rest.
OUTLINE = bytes(ord("a" if chr(code).isalnum() else " ") for code in range(256))
SPACED_OUTLINES = re.compile(b" a  ? ?a ")


def repair_encoding(draft: Draft) -> None:
    if not draft.text.isascii() and ANY_GARBLED.search(draft.text):
        draft.replace(
            UNBROKEN, lambda match: ftfy.fix_encoding(match[0]) if ANY_GARBLED.search(match[0]) else match[0]
        )


def normalise_letters(draft: Draft) -> None:
    if not ANY_UNUSUAL.search(draft.text):
        return
    if "\u202e" in draft.text:
        draft.replace(BACKWARDS, lambda match: match[1][::-1])
    if ANY_INDICATOR.search(draft.text):
        draft.replace(INDICATORS, _spelt_or_flags)
        if WORD.search(draft.text):
            draft.replace(FLAG, " ")
    unusual = "".join(ANY_UNUSUAL.findall(draft.text))
    if INVISIBLE.search(unusual):
        draft.replace(BLANK, " ")
        draft.replace(INVISIBLE, "")
    elif not MARK.search(unusual) and all(_plain(char) == char for char in unusual):  # emoji, quotation marks
        if ANY_LOOK_ALIKE.search(unusual):
            _fold_look_alikes(draft)
        return
    draft.replace(UNUSUAL, lambda match: _plain(match[0][:4]))
    _fold_look_alikes(draft)


def normalise_words(draft: Draft) -> None:
    """The patterns are slow, so each runs only after a quick look says that it might match."""
    if "#" in draft.text:
        draft.replace(HASHTAG, _hashtag_words)
    if _has_lone_letters(draft.text):
        draft.replace(SPACED, _unspaced)
    if ANY_LEET.search(draft.text):
        draft.replace(LEET_WORD, _unleeted)
    if _has_triple(draft.text):
        draft.replace(STRETCHED, lambda match: match[0][: 1 if match[0].isalpha() else 3])
    long_words = [word for word in draft.text.split() if len(word) >= SHORTEST_RUN]
    separate_words(draft, long_words)
    # WordPiece reads a very long word as one unknown token, which would hide all of it.
    if long_words and max(map(len, long_words)) > 60:
        draft.replace(ENDLESS_WORD, lambda match: " ".join(regex.findall(r".{1,60}", match[0])))


def _hashtag_words(match: regex.Match) -> str:
    tag = match[1]
    return tag if "_" not in tag and tag[1:].islower() else JOINT.sub(" ", tag)


def _has_lone_letters(text: str) -> bool:
    if not text.isascii() and ANY_LOOK_ALIKE.search(text):
        return bool(ANY_SPACED.search(f" {text}"))
    return bool(SPACED_OUTLINES.search(f" {text} ".encode("latin-1", "replace").translate(OUTLINE)))


def _has_triple(text: str) -> bool:
    """Whether a character might be stretched. XOR with its neighbour gives zero where the two are equal."""
    letters = text.lower().encode("latin-1", "replace")
    number = int.from_bytes(letters)
    changes = (number ^ number >> 8).to_bytes(len(letters))
    at = changes.find(b"\0\0")
    while at >= 0:
        if letters[at] in b"aou\xe4\xf6\xfc" or (letters[at] != 32 and changes[at + 2 : at + 3] == b"\0"):
            return True
        at = changes.find(b"\0\0", at + 1)
    return False


def _spelt_or_flags(match: regex.Match) -> str:
    """Regional indicators are letters, unless all of them pair up into real flags."""
    pairs = (run[at : at + 2] for run in INDICATOR_RUN.findall(match[0]) for at in range(0, len(run), 2))
    if all(len(pair) == 2 and emoji.is_emoji(pair) for pair in pairs):
        return match[0]
    return INDICATOR.sub(lambda letter: chr(ord(letter[0]) - 0x1F1E6 + ord("a")), match[0])


@lru_cache(maxsize=4096)
def _plain(cluster: str) -> str:
    """One character and its combining marks, as the letter that German, English or Spanish would use."""
    if cluster[0] in "\n\r\x0b\x0c\x85\u2028\u2029":
        return "\n"
    if cluster[0].isspace() or cluster[0] == "\u2800":
        return " "
    composed = unicodedata.normalize("NFKC", cluster)
    if len(composed) > 4:  # a ligature for a whole phrase
        return cluster
    first = composed[0]
    if first in NATIVE or first.isascii():
        return "".join(char for char in composed if not unicodedata.category(char).startswith("M"))
    if (accented := unicodedata.normalize("NFC", unicodedata.normalize("NFD", first)[:2])) in NATIVE:
        return accented
    if named := LATIN_NAME.search(unicodedata.name(first, "")):
        return named[2] if named[1] else named[2].lower()
    return composed


@lru_cache(maxsize=4096)
def _look_alike(letter: str) -> str:
    if not FOREIGN.match(letter):
        return letter
    for entry in confusables_data.get(letter, ()):
        if len(entry["c"]) == 1 and (twin := _plain(entry["c"])).isascii() and twin.isalpha():
            return "I" if twin == "l" and letter.isupper() else twin
    return NEAR_SHAPES.get(letter, letter)


def _fold_look_alikes(draft: Draft) -> None:
    """Latinise disguised words, and leave real words of other scripts alone."""
    if not FOREIGN.search(draft.text):
        return
    latin_post = len(LATIN.findall(draft.text)) * 3 > len(FOREIGN.findall(draft.text))

    def fold(match: regex.Match) -> str:
        folded = "".join(map(_look_alike, match[0]))
        disguised = LATIN.search(match[0]) or (latin_post and not FOREIGN.search(folded))
        return folded if disguised else match[0]

    draft.replace(WORD, fold)


def _unspaced(match: regex.Match) -> str:
    joined = match[0].replace(match["gap"], "")
    return joined if sum(map(str.isalpha, joined)) * 2 > len(joined) else match[0]


def _unleeted(match: regex.Match) -> str:
    word = match[0]
    if not LEET_SHAPE.search(word) or regex.search(r"[2689]\p{L}|\d{3}|\p{L}{4}!\p{L}{3}", word):
        return word
    return word.translate(LEET).upper() if word.isupper() else word.translate(LEET)
