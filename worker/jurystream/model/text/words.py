"""Where words that were run together part."""

import re
from functools import lru_cache
from itertools import pairwise

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import (
    CLAUSE_MARKS,
    CLAUSES,
    LANGUAGES,
    all_words,
    is_crude,
    is_word,
    word_list,
)

Lattice = list[list[tuple[int, str]]]

ANY_CLAUSE = {lang: re.compile("|".join(sorted(words & CLAUSE_MARKS))) for lang, words in CLAUSES.items()}
ANY_MARK = re.compile("|".join(sorted(CLAUSE_MARKS)))
# Syllables of long words that only look as if they held a clause's word, such as the "ich" of "herrlich".
SYLLABLE = re.compile(
    r"lich|eich|icht(?<!nicht)|sier|istisch|ist(?:an|as?|en|es|ik|in)$|ando$|land|stand|^für|^just"
)
JOINT = regex.compile(r"_+|(?<=\p{Ll})(?=\p{Lu})")
PART = regex.compile(r"\p{Lu}?[\p{Ll}]+|\p{Lu}+(?!\p{Ll})")
SHORTEST_RUN = 11
RUN = regex.compile(rf"\p{{Latin}}{{{SHORTEST_RUN},240}}")
LONG_PART = re.compile("[A-ZÀ-Þ][a-zß-ÿ]{10,239}|[a-zß-ÿ]{11,240}|[A-ZÀ-Þ]{11,240}(?![a-zß-ÿ])")
LONGEST_WORD, LONGEST_COMPOUND = 20, 27
COMMON, FAMILIAR = 380, 500
UNKNOWN, UNKNOWN_LETTER = 900, 100


def words_in(draft: Draft, name: str) -> tuple[str, ...]:
    """The words of a handle or a path; none, unless one is crude or they are mostly in the dictionary."""
    if len(name) >= SHORTEST_RUN and LONG_PART.search(name):
        name = LONG_PART.sub(lambda part: _separated(draft, part[0]), name)
    return (_known_parts if len(name) < 60 else _known_parts.__wrapped__)(name)


@lru_cache(maxsize=4096)
def _known_parts(name: str) -> tuple[str, ...]:
    words = tuple(PART.findall(name))
    known = list(filter(is_word, words))
    mostly = 3 * len(known) >= 2 * len(words) and len("".join(known)) > 2.5 * len(known)
    return words if mostly or any(map(is_crude, words)) else ()


def separate_words(draft: Draft, long_words: list[str]) -> None:
    """`long_words` are those of the draft that have room for a run."""
    known = all_words()
    unknown = " ".join([word for word in long_words if word.casefold().strip(".,!?") not in known])
    runs = dict.fromkeys(RUN.findall(unknown)) if unknown else ()
    if parted := {run: new for run in runs if (new := _separated(draft, run)) != run}:
        draft.replace(RUN, lambda match: parted.get(match[0], match[0]))


def spelt_words(draft: Draft, letters: str) -> str:
    """The words in letters that were spaced out, where a gap between words looks like any other."""
    if is_word(letters):
        return letters
    if is_word(letters[0]) and len(letters) > 3 and is_word(letters[1:]):
        return f"{letters[0]} {letters[1:]}"
    lower = letters.lower()
    if not 4 < len(lower) == len(letters) <= LONGEST_COMPOUND or not draft.effort.spend(len(letters)):
        return letters
    lattice = _lattice(lower)
    (_, cuts), lang = min((_cheapest_cuts(lattice, lang), lang) for lang in LANGUAGES)
    words = [letters[start:end] for start, end in pairwise(cuts)]
    plain = all(word_list(lang).get(word.casefold(), UNKNOWN) < FAMILIAR or is_crude(word) for word in words)
    return " ".join(words) if plain and len(letters) >= 2.5 * len(words) else letters


def _is_compound(word: str) -> bool:
    """Two German words, perhaps joined by an s: the usual long word, and quick to tell."""
    known = word_list("de")
    for cut in range(4, min(len(word) - 3, LONGEST_WORD)):
        if word[cut:] in known and (word[:cut] in known or word[:cut].rstrip("s") in known):
            return True
    return False


def _separated(draft: Draft, run: str) -> str:
    """The run with spaces in it, if it reads as a clause. Compounds and other long words stay whole."""
    return _clause(run) if draft.effort.left and _might_part(run) and draft.effort.spend(len(run)) else run


@lru_cache(maxsize=4096)
def _might_part(run: str) -> bool:
    lower = run.lower()
    if len(lower) != len(run) or is_word(run):
        return False
    likely = len(run) > LONGEST_COMPOUND or ANY_MARK.search(SYLLABLE.sub(" ", lower))
    return bool(likely) and not _is_compound(lower)


@lru_cache(maxsize=4096)
def _clause(run: str) -> str:
    lower = run.lower()
    likely = [lang for lang in LANGUAGES if len(run) > LONGEST_COMPOUND or ANY_CLAUSE[lang].search(lower)]
    lattice = _lattice(lower)
    readings = {lang: _cheapest_cuts(lattice, lang) for lang in likely}
    best = min(readings, key=readings.__getitem__)
    cost, cuts = readings[best]
    words = [run[start:end] for start, end in pairwise(cuts)]
    if not _is_clause([word.lower() for word in words], best):
        return run
    rivals = (_cheapest_cuts(lattice, lang)[0] for lang in LANGUAGES if lang not in readings)
    return " ".join(words) if all(cost <= rival for rival in rivals) else run


def _is_clause(words: list[str], lang: str) -> bool:
    if len(words) < 3 or len("".join(words)) < 2.7 * len(words):
        return False
    rarities = [word_list(lang).get(word.casefold()) for word in words]
    # A word that is in no list, or short and rare, is more likely a syllable.
    doubts = sum(
        not rarity or (len(word) < 4 and rarity > COMMON)
        for word, rarity in zip(words, rarities, strict=True)
    )
    marks = sum(word in CLAUSES[lang] and len(word) > 2 for word in words)
    marks -= (words[0] == "nicht") + (
        words[-1] in ("ist", "halt", "ich", "and", "are")
    )  # also parts of words
    if len(words) >= 7:
        return 3 * doubts <= len(words)
    return marks > 0 and doubts <= (marks > 1 or len(words) > 4)


def _lattice(run: str) -> Lattice:
    """For each place in a run, the words of any language that end there, with their starts."""
    known, sharp = all_words(), "ß" in run
    lattice = []
    for end in range(1, len(run) + 1):
        starts = range(max(0, end - LONGEST_WORD), end)
        if sharp:
            lattice.append(
                [(start, word) for start in starts if (word := run[start:end].casefold()) in known]
            )
        else:
            lattice.append([(start, word) for start in starts if (word := run[start:end]) in known])
    return lattice


def _cheapest_cuts(lattice: Lattice, lang: str) -> tuple[int, list[int]]:
    """The likeliest words, by Viterbi's method. A stretch that is in no list costs by its length."""
    costs, starts, rarities = [0], [0], word_list(lang)
    unknown, unknown_start = UNKNOWN, 0
    for place, words in enumerate(lattice):
        if costs[-1] + UNKNOWN < unknown:
            unknown, unknown_start = costs[-1] + UNKNOWN, place
        unknown += UNKNOWN_LETTER
        cost, cut = unknown, unknown_start
        for start, word in words:
            if (rarity := rarities.get(word)) and costs[start] + rarity < cost:
                cost, cut = costs[start] + rarity, start
        costs.append(cost)
        starts.append(cut)
    cuts = [len(lattice)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return costs[-1], cuts[::-1]
