"""Where words that were run together part."""

import re
from functools import lru_cache
from itertools import pairwise

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import CLAUSE_MARKS, CLAUSES, LANGUAGES, is_crude, is_word, word_list

ANY_CLAUSE = {lang: re.compile("|".join(sorted(words & CLAUSE_MARKS))) for lang, words in CLAUSES.items()}
ANY_MARK = re.compile("|".join(sorted(CLAUSE_MARKS)))
JOINT = regex.compile(r"_+|(?<=\p{Ll})(?=\p{Lu})")
PART = regex.compile(r"\p{Lu}?[\p{Ll}]+|\p{Lu}+(?!\p{Ll})")
SHORTEST_RUN = 11
RUN = regex.compile(rf"\p{{Latin}}{{{SHORTEST_RUN},240}}")
LONGEST_WORD, LONGEST_COMPOUND = 20, 27
COMMON, FAMILIAR = 380, 500
UNKNOWN, UNKNOWN_LETTER = 900, 100


def words_in(draft: Draft, name: str) -> list[str]:
    """The words of a handle or a path; none, unless one is crude or they are mostly in the dictionary."""
    words = PART.findall(name)
    if len(name) >= SHORTEST_RUN and max(map(len, words), default=0) >= SHORTEST_RUN:
        words = RUN.sub(lambda run: _separated(draft, run[0]), " ".join(words)).split()
    known = list(filter(is_word, words))
    mostly = 3 * len(known) >= 2 * len(words) and len("".join(known)) > 2.5 * len(known)
    return words if mostly or any(map(is_crude, words)) else []


def separate_words(draft: Draft, long_words: list[str]) -> None:
    """`long_words` are those of the draft that have room for a run."""
    parted = {}
    for word in dict.fromkeys(long_words):
        if not is_word(word):
            parted.update({run: new for run in RUN.findall(word) if (new := _separated(draft, run)) != run})
    if parted:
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
    (_, cuts), lang = min((_cheapest_cuts(lower, word_list(lang)), lang) for lang in LANGUAGES)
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
    likely = len(run) > LONGEST_COMPOUND or ANY_MARK.search(lower)
    return bool(likely) and len(lower) == len(run) and not is_word(run) and not _is_compound(lower)


@lru_cache(maxsize=4096)
def _clause(run: str) -> str:
    lower = run.lower()
    likely = [lang for lang in LANGUAGES if len(run) > LONGEST_COMPOUND or ANY_CLAUSE[lang].search(lower)]
    readings = {lang: _cheapest_cuts(lower, word_list(lang)) for lang in likely}
    best = min(readings, key=readings.__getitem__)
    cost, cuts = readings[best]
    words = [run[start:end] for start, end in pairwise(cuts)]
    if not _is_clause([word.lower() for word in words], best):
        return run
    rivals = (_cheapest_cuts(lower, word_list(lang))[0] for lang in LANGUAGES if lang not in readings)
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


def _cheapest_cuts(run: str, rarities: dict[str, int]) -> tuple[int, list[int]]:
    """The likeliest words, by Viterbi's method. A stretch that is in no list costs by its length."""
    costs, starts = [0], [0]
    unknown, unknown_start = UNKNOWN, 0
    rarity_of = rarities.get if "ß" not in run else lambda word: rarities.get(word.casefold())
    for end in range(1, len(run) + 1):
        if costs[-1] + UNKNOWN < unknown:
            unknown, unknown_start = costs[-1] + UNKNOWN, end - 1
        unknown += UNKNOWN_LETTER
        cost, cut = unknown, unknown_start
        for start in range(max(0, end - LONGEST_WORD), end):
            if (rarity := rarity_of(run[start:end])) and costs[start] + rarity < cost:
                cost, cut = costs[start] + rarity, start
        costs.append(cost)
        starts.append(cut)
    cuts = [len(run)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return costs[-1], cuts[::-1]
