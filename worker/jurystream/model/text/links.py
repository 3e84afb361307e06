"""Drop links and e-mail addresses, which should not sway a score, and keep the words that hide in them."""

import re
from urllib.parse import unquote_plus

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import has_clause_mark, is_crude, is_word
from jurystream.model.text.names import GOES_ON, follows_word, read_name
from jurystream.model.text.words import words_in

LINK = regex.compile(
    r"""\((?P<address>https?://[^\s()]++)\)
      | https?://t\.co/[a-zA-Z0-9]{10}
      | (?P<address>(?:https?://|\bwww\.[\w-]++\.)[[!-~\p{Latin}]--[,"<>]]*[\w/=\#])
      | (?<![\w.+@-])(?P<address>[\w+-]++(?:\.[\w+-]++)*+
        (?: (?<=\.(?:com|org|net|info|at|be|ch|co|de|es|eu|io|ly|me|mx|tv|uk))/[[!-~\p{Latin}]--[,"<>]]*+
          | @[\w-]++(?:\.[a-z]{2,}+)++ ))""",
    regex.VERBOSE | regex.V1,
)
ANY_LINK = re.compile(r"[/@.](?:(?<=[a-z:]/)|(?<=[\w+-]@)|(?<=www\.))")
ANY_EMAIL = re.compile(r"@(?<=[\w+-]@)")
LAST_WORD = regex.compile(
    r"(?r)(?:(?P<stop>[.!?;:)|*]++)|/|(?<=[\p{Ll}\d])(?=\p{Lu}))(?P<word>\p{Lu}?\p{Ll}+|\p{Lu}+)"
)
FILE_TYPE = regex.compile(
    "amp|asp|aspx|bild|cgi|csv|doc|docx|exe|gif|gifv|htm|html|jpeg|jpg|json|jsp|mov|pdf|php|png|rss|shtml|"
    "svg|txt|webm|webp|xml|zip"
)
ADDRESS_PART = regex.compile(r"[^/?&=#@]+")
PREFIX = re.compile(r"(?:https?://)?(?:www\.)?")


def drop_links(draft: Draft) -> None:
    def visible(match: regex.Match) -> str:
        if not (address := match["address"]):
            return ""
        goes_on = bool(GOES_ON.match(match.string, match.end()))
        if words := _stands_for(address, goes_on or follows_word(match)):
            return words
        read_address(draft, address, match)
        return "" if match[0].startswith("(") else _glued_word(address, goes_on)

    possible = "/" in draft.text or "www." in draft.text or ANY_EMAIL.search(draft.text)
    if possible and (sign := ANY_LINK.search(draft.text)):
        draft.replace(LINK, visible, sign.start())


def _stands_for(address: str, in_sentence: bool) -> str:
    """The words that a short address is read as: "whores.de/", "you@x.de" or "https://example.org/vote"."""
    rest = PREFIX.sub("", address, count=1)
    host, _, path = rest.rstrip("/").partition("/")
    if (path and not path.isalpha()) or (rest != address and not in_sentence and not is_crude(path)):
        return ""
    *names, ending = host.replace("@", ".").split(".")
    if len(ending) > 4 or is_crude(ending):
        names.append(ending)
    if path and rest != address:
        names = []
    words = [word for name in (*names, path) for word in name.replace("_", "-").split("-")]
    return " ".join([word for word in words if is_word(word) or is_crude(word)]) if len(words) < 6 else ""


def read_address(draft: Draft, address: str, match: regex.Match) -> None:
    """Set aside the phrases in an address. They count as quoted: most are somebody else's headline."""
    host, _, path = unquote_plus(address.split("://", 1)[-1]).partition("/")
    stem, _, ending = path.rpartition(".")
    parts = ADDRESS_PART.findall(stem if FILE_TYPE.fullmatch(ending.lower()) else path)
    if len(parts) == 1 and len(words_in(draft, parts[0])) == 2:
        read_name(draft, parts[0], match)
    loose: list[str] = []
    for part in (host.removeprefix("www.").rpartition(".")[0], *parts):
        words = words_in(draft, part) if len(part) > 2 else ()
        if len(words) >= 3 or any(map(is_crude, words)):
            draft.set_aside(" ".join(words), match, quoted=True)
        else:
            loose += words
    if len(loose) >= 3 and has_clause_mark(loose):  # a word to each folder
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
