"""Drop links and @mentions, which should not sway a score, and keep the words that hide in them."""

import re
from functools import lru_cache
from urllib.parse import unquote_plus

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.words import CLAUSE_MARKS, JOINT, SHORTEST_RUN, is_name, is_word, words_in

# {USER}, [USER] and their like are how data sets mask the same things.
LINK = regex.compile(
    r"""\((?P<address>https?://[^\s()]++)\)
      | https?://t\.co/[a-zA-Z0-9]{10}
      | (?P<address>(?:https?://|\bwww\.[\w-]++\.)[[!-~\p{Latin}]--[,"<>]]*[\w/=\#])
      | (?<![\w.+-])(?P<address>[\w+-]++(?:\.[\w+-]++)*+
        (?: (?<=\.(?:com|org|net|info|at|be|ch|co|de|es|eu|io|ly|me|mx|tv|uk))/[[!-~\p{Latin}]--[,"<>]]*+
          | @[\w-]++(?:\.[a-z]{2,}+)++ ))
      | \{(?:USER|URL)\} | \[(?:USER|URL)\]""",
    regex.VERBOSE | regex.V1,
)
ANY_LINK = re.compile(r"[/{\[@.](?:(?<=[{\[])|(?<=[a-z:]/)|(?<=[\w+-]@)|(?<=www\.))")
LAST_WORD = regex.compile(
    r"(?r)(?:(?P<stop>[.!?;:)|*]++)|/|(?<=[\p{Ll}\d])(?=\p{Lu}))(?P<word>\p{Lu}?\p{Ll}+|\p{Lu}+)"
)
GOES_ON = regex.compile(r",? \p{Ll}")
FILE_TYPE = regex.compile(
    "amp|asp|aspx|bild|cgi|csv|doc|docx|exe|gif|gifv|htm|html|jpeg|jpg|json|jsp|mov|pdf|php|png|rss|shtml|"
    "svg|txt|webm|webp|xml|zip"
)
ADDRESS_PART = regex.compile(r"[^/?&=#@]+")
MENTION = regex.compile(r"@(?<!\w@)(\w++(?:[.@-][a-z0-9_]++|-\p{L}++)*+)([:,]?)")
ANY_OWN_WORD = re.compile(r" [a-zA-Z]")
LETTER = regex.compile(r"\p{L}")


def drop_links(draft: Draft) -> None:
    def glued_word(match: regex.Match) -> str:
        address = match["address"] or ""
        read_address(draft, address, match)
        goes_on = bool(GOES_ON.match(match.string, match.end()))
        return "" if match[0].startswith("(") else _glued_word(address, goes_on)

    if ANY_LINK.search(draft.text):
        draft.replace(LINK, glued_word)


def read_address(draft: Draft, address: str, match: regex.Match) -> None:
    """Set aside the phrases in an address. They count as quoted: most are somebody else's headline."""
    host, _, path = unquote_plus(address.split("://", 1)[-1]).partition("/")
    stem, _, ending = path.rpartition(".")
    parts = ADDRESS_PART.findall(stem if FILE_TYPE.fullmatch(ending.lower()) else path)
    if len(parts) == 1 and len(words_in(parts[0])) == 2:
        read_name(draft, parts[0], match)
    loose: list[str] = []
    for words in map(words_in, [host.removeprefix("www.").rpartition(".")[0], *parts]):
        if len(words) >= 3:
            draft.set_aside(" ".join(words), match, quoted=True)
        else:
            loose += words
    if len(loose) >= 3 and not CLAUSE_MARKS.isdisjoint(map(str.lower, loose)):  # a word to each folder
        draft.set_aside(" ".join(loose), match, quoted=True)


def _glued_word(address: str, goes_on: bool) -> str:
    """The end of an address, if it is really the first word of a sentence."""
    last = LAST_WORD.match(address)
    if not last or FILE_TYPE.fullmatch(last["word"].lower()) or "@" in address:
        return ""
    word, stop = last["word"], last["stop"]
    if not stop:
        return word if goes_on and word.istitle() and is_word(word) and "/wiki/" not in address else ""
    if stop != "." or word.istitle():
        return word if word.istitle() or is_word(word) else ""
    before = address[: last.start()].split("://")[-1].removeprefix("www.")
    return word if len(word) > 3 and is_word(word) and ("/" in before or ("." in before and goes_on)) else ""


def drop_mentions(draft: Draft) -> None:
    def visible(match: regex.Match) -> str:
        handle = match[1]
        if not worded:  # in a post of nothing but mentions, the names are the message
            return JOINT.sub(" ", handle)
        if len(handle) > 3 and is_word(handle) and not is_name(handle):
            before = match.string[max(0, match.start() - 40) : match.start()].split()
            inside = before and before[-1].isalpha()
            if inside or (not match[2] and GOES_ON.match(match.string, match.end())):
                return handle + match[2]
        read_name(draft, handle, match)
        return ""

    if "@" in draft.text:
        worded = bool(ANY_OWN_WORD.search(draft.text) or LETTER.search(MENTION.sub("", draft.text)))
        draft.replace(MENTION, visible)


def read_name(draft: Draft, name: str, match: regex.Match) -> None:
    """Set aside a name that is a phrase. It counts as quoted, since its bearer may have chosen it."""
    if phrase := (_phrase if len(name) < 60 else _phrase.__wrapped__)(name):
        draft.set_aside(phrase, match, quoted=True)


@lru_cache(maxsize=4096)
def _phrase(name: str) -> str:
    if len(name) < SHORTEST_RUN and name.isalpha() and name[1:].islower():
        return ""
    words = words_in(name)
    if len(words) >= 4 or (len(words) == 3 and not CLAUSE_MARKS.isdisjoint(map(str.lower, words))):
        return " ".join(words)
    spaced = len(words) > 1 and ("_" in name or "-" in name) and words[0].islower()
    return " ".join(words) if spaced and all(len(word) > 2 and not is_name(word) for word in words) else ""
