"""Undo the spellings that people use to get past a filter. The word lists say which reading is meant."""

import re
from functools import cache
from itertools import product
from operator import eq

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.letters import ANY_LOOK_ALIKE, drop_false_accents
from jurystream.model.text.lexicon import CRUDE, all_words, is_crude, is_word
from jurystream.model.text.words import JOINT, SHORTEST_RUN, separate_words, spelt_words

HASHTAG = regex.compile(r"#(?<!\w#)(\w+)")
SPACED = regex.compile(
    r"""(?<![\w'’])[\p{L}013457](?P<gap>\.\ |\ {1,3}+|[\n,._*/|+~·-])[\p{L}013457]
        (?:(?P=gap)[\p{L}013457]){1,500}(?![\w'’])
      | (?<=\ \ |^)\p{L}(?P<gap>\ )\p{L}(?=\ \ )""",
    regex.VERBOSE,
)
ONE_LETTER_WORDS = "aàeéèoy "
LEET = [str.maketrans("013457@$!", letters) for letters in ("oieastasi", "oleastasi")]
LEET_WORD = regex.compile(r"(?<![\w@$])(?=\p{L}*+(?:[013457@$]|!\p{Ll}))(?:[\p{L}\d@$]|!(?=\p{Ll}))++")
INNER_SIGNS = regex.compile(r"(?<=\p{L})[013457@$!]{1,2}(?=\p{L})")
OUTER_SIGN = regex.compile(r"^[013457$](?:\p{Ll}{3}|\p{Lu}{3})|\p{Ll}{3}[034@$]$")
MODEL_NAME = regex.compile(r"^[^\Waeiou]{2,3}[3457]|\p{Ll}\d\p{Lu}|^\d|\d\d")  # mp3player, Roar4Anna, 1h10min
STARRED = regex.compile(r"(?<![\p{L}*])\p{L}++\*[\p{L}*]*+")
GENDER_STAR = re.compile(r"\*in(?:nen)?$")
VOWELS = "aeiou"
LETTERS = f"{VOWELS}äöübcdfghjklmnpqrstvwxyzáéíóúñàãçèê"
STRETCHED_WORD = regex.compile(r"(?i)(?<!\p{L})(?=\p{L}*?(\p{L})\1\1)\p{L}++")
STRETCH = re.compile(r"(?i)(.)\1\1+")
STRETCHED_SIGN = regex.compile(r"([^\p{L}\d\s])\1{3,}")
DOUBLE = 200  # in rarity: a stretched letter more likely stands for two than for one
ENDLESS_WORD = regex.compile(r"(?<!\S)\S{61,}")

ANY_LEET = re.compile(r"[013457@$!](?:[^\W\d]|(?<=[^\W\d][^!]))")
ANY_SPACED = re.compile(r"[\W_][^\W_][\W_]{1,3}[^\W_](?![^\W_])")
# A text's outline, which is quick to search, has "a" for a letter or digit and a space for the rest.
OUTLINE = bytes(ord("a" if chr(code).isalnum() else " ") for code in range(256))
SPACED_OUTLINES = re.compile(b" a  ? ?a ")


def normalise_words(draft: Draft) -> None:
    """The patterns are slow, so each runs only after a quick look says that it might match."""
    if "#" in draft.text:
        draft.replace(HASHTAG, _hashtag_words)
    if "*" in draft.text:
        draft.replace(STARRED, lambda match: unstarred(match[0], draft.effort.spend(1)))
    if _has_lone_letters(draft.text):
        draft.replace(SPACED, lambda match: _unspaced(draft, match))
    if ANY_LEET.search(draft.text):
        draft.replace(LEET_WORD, lambda match: _unleeted(match[0]) if len(match[0]) < 60 else match[0])
    if stretched := _tripled(draft.text):
        if stretched not in ".!":
            draft.replace(STRETCHED_WORD, lambda match: _unstretched(match[0]))
        draft.replace(STRETCHED_SIGN, lambda match: match[0][:3])
    drop_false_accents(draft)
    if not (long_words := [word for word in draft.text.split() if len(word) >= SHORTEST_RUN]):
        return
    separate_words(draft, long_words)
    # WordPiece reads a very long word as one unknown token, which would hide all of it.
    if max(map(len, long_words)) > 60:
        draft.replace(ENDLESS_WORD, lambda match: " ".join(regex.findall(r".{1,60}", match[0])))


def is_disguised_word(word: str) -> bool:
    if len(word) >= 30:
        return False
    if word.isalpha() or not ANY_LEET.search(word):
        return bool(STRETCH.search(word)) and is_word(_unstretched(word))
    return is_word(_unleeted(word))


def _hashtag_words(match: regex.Match) -> str:
    tag = match[1]
    return tag if "_" not in tag and (len(tag) < 2 or tag[1:].islower()) else JOINT.sub(" ", tag)


def _has_lone_letters(text: str) -> bool:
    if not text.isascii() and ANY_LOOK_ALIKE.search(text):
        return bool(ANY_SPACED.search(f" {text}"))
    return bool(SPACED_OUTLINES.search(f" {text} ".encode("latin-1", "replace").translate(OUTLINE)))


def _tripled(text: str) -> str:
    """A character that might be stretched: "." or "!" only if no other is. Equal neighbours XOR to zero."""
    letters = text.lower().encode("latin-1", "replace")
    number = int.from_bytes(letters)
    changes = (number ^ number >> 8).to_bytes(len(letters))
    found, at = "", changes.find(b"\0\0")
    while at >= 0 and found in ".!":
        if chr(letters[at]).isalpha() or (letters[at] != 32 and changes[at + 2 : at + 3] == b"\0"):
            found = chr(letters[at])
        at = changes.find(b"\0\0", at + 1)
    return found


def _unspaced(draft: Draft, match: regex.Match) -> str:
    joined = match[0].replace(match["gap"], "")
    if sum(map(str.isalpha, joined)) * 2 <= len(joined) or not match[0].strip(ONE_LETTER_WORDS):
        return match[0]
    if len(joined) == 3 and match["gap"] == " " and not is_word(_unleeted(joined)):  # "x o y"
        return match[0]
    return spelt_words(draft, joined if joined.isalpha() else _unleeted(joined))


def _cased_like(written: str, word: str) -> str:
    return word.upper() if written.isupper() else word


def _unleeted(word: str) -> str:
    """Signs are letters where that makes a word, so "mp3s" and "1st" stay."""
    first, second = word.translate(LEET[0]), word.translate(LEET[1])
    if len(word) < 3 or not first.isalpha() or word.isdigit():
        return word
    for reading in (first, second):
        if is_crude(reading) or (is_word(reading) and (INNER_SIGNS.search(word) or OUTER_SIGN.search(word))):
            return _cased_like(word, reading)
    head, _, handle = word.partition("@")
    if len(handle) > 1 and is_word(head) and (is_word(handle) or len(head) > 2):  # a mention with no space
        return word
    signs = INNER_SIGNS.findall(word) if 4 < len(word) <= 2 * sum(map(str.isalpha, word)) else []
    unlisted_word = any(sign != "!" for sign in signs) and (len(signs) > 1 or not MODEL_NAME.search(word))
    return _cased_like(word, first) if unlisted_word else word


@cache
def _crude_by_outline() -> dict[tuple[str, int], list[str]]:
    """By first letter and length, the most common first."""
    found: dict[tuple[str, int], list[str]] = {}
    for word in sorted(CRUDE, key=lambda word: (all_words()[word], word)):
        found.setdefault((word[0], len(word)), []).append(word)
    return found


def unstarred(word: str, guess: bool = False) -> str:
    """Each star hides one letter: of a crude word if one fits, or else, to guess, of the most common word."""
    lower, stars = word.lower(), word.count("*")
    if len(word) - stars < 2 or len(lower) != len(word):
        return word
    fits = [
        crude
        for crude in _crude_by_outline().get((lower[0], len(lower)), ())
        if lower[-1] in ("*", crude[-1]) and sum(map(eq, lower, crude)) == len(word) - stars
    ]
    if guess and not fits and word[-1] != "*" and len(word) > 3 and stars <= 2 and "**" not in word:
        fits = sorted(
            filter(all_words().__contains__, _guesses(*lower.split("*"))), key=all_words().__getitem__
        )
    footnote = word[-1] == "*" and len(word) - stars > 2 and is_word(word.rstrip("*"))
    if not fits or footnote or GENDER_STAR.search(lower):
        return word
    return _cased_like(
        word, "".join(new if old == "*" else old for old, new in zip(word, fits[0], strict=True))
    )


def _guesses(head: str, *rest: str) -> list[str]:
    """Any letter for one star, and plain vowels for two."""
    if len(rest) == 2:
        return [word for vowel in VOWELS for word in _filled(head + vowel + rest[0], VOWELS, rest[1])]
    return _filled(head, LETTERS, rest[0])


def _filled(head: str, letters: str, tail: str) -> list[str]:
    return (head + f"{tail} {head}".join(letters) + tail).split()


def _unstretched(word: str) -> str:
    """A stretched letter stands for one or for two. German compounds have real triples."""
    if not STRETCH.search(word):
        return word
    stretches = [stretch[0] for stretch in STRETCH.finditer(word)]
    if stretches[0] == word:
        return word[:3]
    real = all(len(stretch) == 3 and stretch[0].lower() not in "aouäöü" for stretch in stretches)
    if real and len(word) > 7 and is_word(word):
        return word
    form, known = STRETCH.sub("%s", word.replace("%", "%%")), all_words()
    readings = []
    for counts in product((1, 2), repeat=len(stretches)) if len(stretches) < 4 else ():
        reading = form % tuple([stretch[:count] for stretch, count in zip(stretches, counts, strict=True)])
        if rarity := known.get(reading.casefold()):
            readings.append((rarity - DOUBLE * len(reading), reading))
    if readings:
        return min(readings)[1]
    return word if real else form % tuple([stretch[0] for stretch in stretches])
