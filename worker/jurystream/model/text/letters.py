"""Each character as the plain letter that a reader takes it for."""

import re
import unicodedata
from functools import lru_cache

import emoji
import ftfy
import regex
from confusable_homoglyphs.confusables import confusables_data

from jurystream.model.text.direction import undo_overrides
from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import is_word

ROMANCE = "àâãçèêëìîïòôõùûÀÂÃÇÈÊËÌÎÏÒÔÕÙÛ"  # of French, Italian and Portuguese only
NATIVE = f"äöüÄÖÜßáéíóúñÁÉÍÓÚÑœŒ{ROMANCE}"
UNACCENTED = str.maketrans({letter: unicodedata.normalize("NFD", letter)[0] for letter in ROMANCE})
ANY_ROMANCE = re.compile(f"[{ROMANCE}]")
INVISIBLE = regex.compile(
    r"\x1b\[[0-9;]{0,20}m"  # a terminal's colour code
    r"|[[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Cc}\p{Cs}\p{Emoji_Modifier}]--[\t\n\r\x0b\x0c\x85]]",
    regex.V1,
)
SYLLABLES = "\u3400-\ud7a3"  # Chinese, Korean and others, which hold few forms of Latin letters
LATIN_FORMS = "\ua69c-\ua7ff\uab30-\uab6f"
UNUSUAL = regex.compile(rf"\P{{M}}?\p{{M}}++|[^\n -~{NATIVE}{SYLLABLES}]|[{LATIN_FORMS}]")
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
BLANK = regex.compile("[\u115f\u1160\u3164\uffa0]")

ANY_UNUSUAL = re.compile(rf"[^\n -~{NATIVE}]")
ANY_LOOK_ALIKE = re.compile(rf"[^\x00-\x7f{NATIVE}](?<!\W)")


def repair_encoding(draft: Draft) -> None:
    def repaired(match: regex.Match) -> str:
        garbled = ANY_GARBLED.search(match[0]) and draft.effort.spend(1 + len(match[0]) // 20)
        return ftfy.fix_encoding(match[0]) if garbled else match[0]

    if not draft.text.isascii() and ANY_GARBLED.search(draft.text):
        draft.replace(UNBROKEN, repaired)


def normalise_letters(draft: Draft) -> None:
    if not ANY_UNUSUAL.search(draft.text):
        return
    if "\u202e" in draft.text:
        undo_overrides(draft)
    if ANY_INDICATOR.search(draft.text):
        draft.replace(INDICATORS, _spelt_or_flags)
        if WORD.search(draft.text):
            draft.replace(FLAG, " ")
    unusual = "".join(set(ANY_UNUSUAL.findall(draft.text)))
    if INVISIBLE.search(unusual):
        draft.replace(BLANK, " ")
        draft.replace(INVISIBLE, "")
        unusual = INVISIBLE.sub("", unusual)
    if not MARK.search(unusual) and all(_plain(char) == char for char in unusual):  # emoji, quotation marks
        if ANY_LOOK_ALIKE.search(unusual):
            _fold_look_alikes(draft)
        return
    draft.replace(UNUSUAL, lambda match: _plain(match[0][:4]))
    _fold_look_alikes(draft)


def drop_false_accents(draft: Draft) -> None:
    """An accent goes if the word is known only without it."""
    if draft.text.isascii() or not ANY_ROMANCE.search(draft.text):
        return
    words = WORD.findall(" ".join(filter(ANY_ROMANCE.search, draft.text.split())))
    unknown = {word: word.translate(UNACCENTED) for word in set(words) if len(word) > 2 and not is_word(word)}
    if plain := {word: bare for word, bare in unknown.items() if is_word(bare)}:
        draft.replace(WORD, lambda match: plain.get(match[0], match[0]))


def _spelt_or_flags(match: regex.Match) -> str:
    """Regional indicators are letters, unless all of them pair up into real flags."""
    pairs = (run[at : at + 2] for run in INDICATOR_RUN.findall(match[0]) for at in range(0, len(run), 2))
    if all(len(pair) == 2 and emoji.is_emoji(pair) for pair in pairs):
        return match[0]
    return INDICATOR.sub(lambda letter: chr(ord(letter[0]) - 0x1F1E6 + ord("a")), match[0])


@lru_cache(maxsize=4096)
def _plain(cluster: str) -> str:
    """One character and its combining marks, as the letter that one of the six languages would use."""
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
        word = match[0]
        mixed = LATIN.search(word)
        if word.isascii() or not (mixed or latin_post):
            return word
        folded = "".join(map(_look_alike, word))
        return folded if mixed or not FOREIGN.search(folded) else word

    draft.replace(WORD, fold)
