"""What German, English and Spanish words there are, and where words that were run together part."""

import re
from functools import cache, lru_cache
from itertools import pairwise

import regex

from jurystream.model.text.draft import Draft

# Words that make a clause, and that a compound is not built from.
CLAUSE_WORDS = {
    "de": "alle bist das dich die dir du eine für gehören gehört haben halt ich ihr ist kann können"
    " müssen nicht nur sie sind sollen sollte sollten und zum",
    "en": "all and are belong cannot cant dont get have is just only she should shut that the they too"
    " will you your",
    "es": "a cállate como deben deberían eres es están las los no para por que saben sirven solo son te todas"
    " una unas vete",
}
CLAUSES = {lang: frozenset(words.split()) for lang, words in CLAUSE_WORDS.items()}
CLAUSE_MARKS = frozenset(word for words in CLAUSES.values() for word in words if len(word) > 2)
ANY_CLAUSE = {lang: re.compile("|".join(sorted(words & CLAUSE_MARKS))) for lang, words in CLAUSES.items()}
ANY_MARK = re.compile("|".join(sorted(CLAUSE_MARKS)))
JOINT = regex.compile(r"_+|(?<=\p{Ll})(?=\p{Lu})")
PART = regex.compile(r"\p{Lu}?[\p{Ll}]+|\p{Lu}+(?!\p{Ll})")
SHORTEST_RUN = 11
RUN = regex.compile(rf"(?<!\p{{Latin}})\p{{Latin}}{{{SHORTEST_RUN},}}")
LONGEST_WORD, LONGEST_COMPOUND = 20, 27
# Rarity is -100 log10 of a word's share of all words. The lists end at 600, one in a million.
RAREST_SHORT = {1: 215, 2: 350, 3: 520}
COMMON = 380
UNKNOWN, UNKNOWN_LETTER = 900, 100


@cache
def word_list(lang: str) -> dict[str, int]:
    """The rarity of each common word, by its casefolded spelling."""
    import wordfreq  # slow to import, and many posts need no list

    bands = wordfreq.read_cBpack(wordfreq.available_languages("small")[lang])
    return {
        word: rarity
        for rarity, band in enumerate(bands)
        for word in band
        if word.isalpha() and rarity <= RAREST_SHORT.get(len(word), rarity)
    }


def is_word(word: str) -> bool:
    folded = word.casefold()
    return folded in word_list("en") or folded in word_list("de") or folded in word_list("es")


def is_name(word: str) -> bool:
    """A name is about as common in one language as in the others."""
    rarities = [word_list(lang).get(word.casefold(), 1000) for lang in CLAUSES]
    return max(rarities) <= 600 and max(rarities) - min(rarities) < 110


def words_in(name: str) -> list[str]:
    """The words of a handle or a path; none, unless they are mostly in the dictionary."""
    words = [word for part in PART.findall(name) for word in _separated(part).split()]
    known = [word for word in words if is_word(word)]
    letters = len("".join(known))
    return words if 3 * len(known) >= 2 * len(words) and letters > 2.5 * len(known) else []


def separate_words(draft: Draft, long_words: list[str]) -> None:
    """`long_words` are those of the draft that have room for a run."""
    for word in long_words:
        likely = len(word) > LONGEST_COMPOUND or ANY_MARK.search(word.lower())
        if likely and any(_separated(run) != run for run in RUN.findall(word)):
            draft.replace(RUN, lambda match: _separated(match[0]))
            return


def _separated(run: str) -> str:
    if len(run) < SHORTEST_RUN:
        return run
    if len(run) > 240:
        return " ".join(_separated(run[at : at + 240]) for at in range(0, len(run), 240))
    return _clause(run)


@lru_cache(maxsize=4096)
def _clause(run: str) -> str:
    """The run with spaces in it, if it reads as a clause. Compounds and other long words stay whole."""
    lower = run.lower()
    likely = [lang for lang in CLAUSES if len(run) > LONGEST_COMPOUND or ANY_CLAUSE[lang].search(lower)]
    if not likely or len(lower) != len(run) or is_word(run):
        return run
    if _is_pair(lower, word_list("de")):
        return run
    readings = {lang: _cheapest_cuts(lower, word_list(lang)) for lang in likely}
    best = min(readings, key=readings.__getitem__)
    cost, cuts = readings[best]
    words = [run[start:end] for start, end in pairwise(cuts)]
    if not _is_clause([word.lower() for word in words], best):
        return run
    rivals = (_cheapest_cuts(lower, word_list(lang))[0] for lang in CLAUSES if lang not in readings)
    return " ".join(words) if all(cost <= rival for rival in rivals) else run


def _is_pair(run: str, known: dict[str, int]) -> bool:
    """A compound of two words, perhaps joined by an s: the usual long word, and quick to tell."""
    cuts = range(4, min(len(run) - 3, LONGEST_WORD))
    return any(run[cut:] in known and (run[:cut] in known or run[:cut].rstrip("s") in known) for cut in cuts)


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
