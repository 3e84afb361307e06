"""Drop @mentions that only name somebody, and keep the words that are written as one."""

import re

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import CRUDE, has_clause_mark, is_crude, is_name, is_word
from jurystream.model.text.spelling import is_disguised_word
from jurystream.model.text.words import JOINT, words_in

# How data sets and exports mask names and links.
MASK = regex.compile(
    r"(?:@(?<!\w@)(?i:user\d*+|url|twitteruser|<username>)(?![\w@])[:,]?(?: ++(?=@))?)++"
    r"|\{(?:USER|URL)\}|\[(?:USER|URL)\]"
)
MENTION = regex.compile(r"@(?<!\w@)(\w++(?:[.@-][a-z0-9_]++|-\p{L}++)*+)([:,]?)")
MENTIONS = regex.compile(rf"{MENTION.pattern}(?:\ *+{MENTION.pattern}){{0,40}}+")
GOES_ON = regex.compile(r",? (?:\p{Ll}|@\w)")
AFTER_WORD = regex.compile(r"(?<=[\p{L}/],? {1,3})")
ANY_OWN_WORD = re.compile(r" [a-zA-Z]")
LETTER = regex.compile(r"\p{L}")


def drop_masks(draft: Draft) -> None:
    if "@" in draft.text or "USER" in draft.text or "URL" in draft.text:
        draft.replace(MASK, "")


def follows_word(match: regex.Match) -> bool:
    return bool(AFTER_WORD.match(match.string, match.start()))


def drop_mentions(draft: Draft) -> None:
    def visible(run: regex.Match) -> str:
        handles, signs = zip(*MENTION.findall(run[0]), strict=True)
        if len(handles) == 1 and f"a{handles[0].lower()}" in CRUDE:  # the @ is a letter
            return run[0]
        readings = [_words_of(draft, handle) for handle in handles]
        named = zip(handles, readings, strict=True)
        if not worded or (len(handles) > 1 and _is_sentence(handles, readings)):
            kept = [" ".join(words) or JOINT.sub(" ", handle) for handle, words in named]
        else:
            kept = [_kept(draft, run, handle, words) for handle, words in named]
        return " ".join([words + sign for words, sign in zip(kept, signs, strict=True) if words])

    if "@" in draft.text:
        # In a post of nothing but mentions, the names are the message.
        worded = bool(ANY_OWN_WORD.search(draft.text) or LETTER.search(MENTION.sub("", draft.text)))
        draft.replace(MENTIONS, visible)


def _words_of(draft: Draft, handle: str) -> list[str]:
    """A handle that is one word, however it is spelt, is returned as it is."""
    if is_word(handle) or (handle.isalpha() and not handle.isascii()) or is_disguised_word(handle):
        return [handle]
    return words_in(draft, handle.rpartition(".")[0] if "@" in handle else handle)


def _is_sentence(handles: tuple[str, ...], readings: list[list[str]]) -> bool:
    if 2 * sum(words == [handle] for handle, words in zip(handles, readings, strict=True)) > len(handles):
        return True
    words = [word for reading in readings for word in reading]
    return all(readings) and len(words) > 2 and (has_clause_mark(words) or any(map(is_crude, words)))


def _kept(draft: Draft, run: regex.Match, handle: str, words: list[str]) -> str:
    """What stays of a handle: a word anywhere, and what may be words where it is a part of the sentence."""
    if words == [handle]:
        return handle
    opens, closes = handle == run[1], run[0].endswith(handle)
    inside = opens and follows_word(run)
    if 0 < len(words) < 3 and (inside or (closes and GOES_ON.match(run.string, run.end()))):
        return " ".join(words)
    if _read_words(draft, handle, words, run):
        return ""
    ends = closes and run.string[run.end() : run.end() + 1] in (".", "!", "?")
    return handle if (inside or ends) and handle.isalpha() and not JOINT.search(handle) else ""


def read_name(draft: Draft, name: str, match: regex.Match) -> None:
    """Set aside a name that says something. It counts as quoted, since its bearer may have chosen it."""
    _read_words(draft, name, words_in(draft, name), match)


def _read_words(draft: Draft, name: str, words: list[str], match: regex.Match) -> bool:
    if len(words) == 2 and words[0].islower() and ("_" in name or "-" in name):
        phrase = all(len(word) > 2 and not is_name(word) for word in words)
    else:
        phrase = len(words) > 3 or (len(words) == 3 and has_clause_mark(words))
    if says := phrase or any(map(is_crude, words)):
        draft.set_aside(" ".join(words), match, quoted=True)
    return says
