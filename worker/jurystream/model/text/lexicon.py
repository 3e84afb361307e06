"""What words there are in German, English, Spanish, French, Italian and Portuguese."""

from collections.abc import Iterable
from functools import cache

# Words that make a clause, and that a compound is not built from.
CLAUSE_WORDS = {
    "de": "alle bist das dich die dir du eine für gehören gehört haben halt ich ihr ist kann können"
    " müssen nicht nur sie sind sollen sollte sollten und zum",
    "en": "all and are belong cannot cant dont get have is just only she should shut that the they too"
    " will you your",
    "es": "a cállate como deben deberían eres es están las los no para por que saben sirven solo son te todas"
    " una unas vete",
    "fr": "devraient doivent elles pour savent sont suis toutes vais vous",
    "it": "devono dovrebbero sanno servono siete sono tutte zitta",
    "pt": "cala devem deveriam elas não sabem servem são todas você",
}
# Words that people disguise. A reader thinks of these first, and the frequency lists lack many of them.
CRUDE_WORDS = {
    "de": "arsch arschloch ficken fick fickt gefickt flittchen fotze fotzen fresse hure huren hurensohn"
    " kanake kanaken luder miststück missgeburt möse muschi neger nutte nutten scheiße scheiß schlampe"
    " schlampen schwuchtel schwuchteln titten tussi tussis vergewaltigen vergewaltigt vergewaltigung votze"
    " wichser",
    "en": "ass asshole assholes bastard bimbo bitch bitches bullshit cock cunt cunts dick dyke dykes fag"
    " faggot faggots feminazi feminazis foid foids fuck fucked fucker fucking hoe hoes kill motherfucker"
    " nigga nigger niggers pussy rape raped raping rapist retard retarded shit shits skank skanks slag"
    " slut sluts thot thots tits trannies tranny twat wanker whore whores",
    "es": "cabrona coño follar furcia gilipollas golfa guarra guarras joder maricón mierda pendeja pendejo"
    " perra perras puta putas puto ramera verga violación violada violar violarte zorra zorras",
    "fr": "baiser connard connasse connasses enculé garce gouine merde niquer pétasse pétasses pouffiasse"
    " putain pute putes pédé salope salopes violer violée",
    "it": "baldracca cagna cazzo frocio merda mignotta puttana puttane stronza stronzo stuprare stuprata"
    " stupro troia troie vaffanculo zoccola zoccole",
    "pt": "arrombada biscate buceta cadela caralho estuprada estuprar estupro foder piranha porra vadia"
    " vadias vagabunda vagabundas viado",
}
LANGUAGES = tuple(CLAUSE_WORDS)
CLAUSES = {lang: frozenset(words.split()) for lang, words in CLAUSE_WORDS.items()}
CLAUSE_MARKS = frozenset(word for words in CLAUSES.values() for word in words if len(word) > 2)
CRUDE = frozenset(word for words in CRUDE_WORDS.values() for word in words.casefold().split())
CRUDE_ENDINGS = tuple(word for word in CRUDE if len(word) > 4)
# Rarity is -100 log10 of a word's share of all words. The lists end at one in a million.
RAREST = 600
RAREST_SHORT = {1: 215, 2: 350, 3: 520}


@cache
def word_list(lang: str) -> dict[str, int]:
    """The rarity of each common word, by its casefolded spelling."""
    import wordfreq  # slow to import, and many posts need no list

    bands = wordfreq.read_cBpack(wordfreq.available_languages("small")[lang])
    return dict.fromkeys(CRUDE_WORDS[lang].casefold().split(), RAREST) | {
        word: rarity
        for rarity, band in enumerate(bands)
        for word in band
        if word.isalpha() and rarity <= RAREST_SHORT.get(len(word), rarity)
    }


@cache
def all_words() -> dict[str, int]:
    """Each word's rarity in the language where it is most common."""
    lowest: dict[str, int] = {}
    for lang in LANGUAGES:
        for word, rarity in word_list(lang).items():
            if rarity <= lowest.get(word, RAREST):
                lowest[word] = rarity
    return lowest


def is_word(word: str) -> bool:
    return word.casefold() in all_words()


def is_crude(word: str) -> bool:
    """Also a compound that ends in a crude word."""
    folded = word.casefold()
    return folded in CRUDE or (len(folded) > 7 and folded.endswith(CRUDE_ENDINGS) and not is_word(folded))


def is_name(word: str) -> bool:
    """A name is about as common in one language as in the others."""
    rarities = [word_list(lang).get(word.casefold(), 1000) for lang in ("de", "en", "es")]
    return max(rarities) <= RAREST and max(rarities) - min(rarities) < 110


def has_clause_mark(words: Iterable[str]) -> bool:
    return not CLAUSE_MARKS.isdisjoint(map(str.lower, words))
