"""Drop @mentions that only name somebody, and keep the words that are written as one."""

import re
from functools import lru_cache

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import CRUDE, has_clause_mark, is_crude, is_name, is_word
from jurystream.model.text.spelling import is_disguised_word
from jurystream.model.text.words import JOINT, words_in

Words = tuple[str, ...]

# How data sets and exports mask names and links.
MASK = regex.compile(
    r"(?:@(?<!\w@)(?i:user\d*+|url|twitteruser|<username>)(?![\w@])[:,]?(?: ++(?=@))?)++"
    r"|\{(?:USER|URL)\}|\[(?:USER|URL)\]"
)
ANY_MASK = re.compile("@(?i:u[sr]|tw|<)")
MENTION = regex.compile(r"@(?<!\w@)(?P<handle>\w++(?:[.@-][a-z0-9_]++|-\p{L}++)*+)(?P<sign>[:,]?)")
MENTIONS = regex.compile(rf"{MENTION.pattern}(?:\ *+{MENTION.pattern}){{0,40}}+")
GOES_ON = regex.compile(r",? (?:\p{Ll}|@\w)")
AFTER_WORD = regex.compile(r"(?<=[\p{L}/],? {1,3})")
ANY_OWN_WORD = re.compile(r" [a-zA-Z]")
LETTER = regex.compile(r"\p{L}")


def drop_masks(draft: Draft) -> None:
    if "USER" in draft.text or "URL" in draft.text or ANY_MASK.search(draft.text):
        draft.replace(MASK, "")


def follows_word(match: regex.Match) -> bool:
    return bool(AFTER_WORD.match(match.string, match.start()))


def drop_mentions(draft: Draft) -> None:
    def visible(run: regex.Match) -> str:
        handles, signs = run.captures(1, 2)
        if len(handles) == 1 and worded:
            handle = handles[0]
            if f"a{handle.lower()}" in CRUDE:  # the @ is a letter
                return run[0]
            words = _kept(draft, run, handle, _words_of(draft, handle))
            return words and words + signs[0]
        named = [(handle, _words_of(draft, handle)) for handle in handles]
        if not worded or _is_sentence(named):
            kept = [" ".join(words) or JOINT.sub(" ", handle) for handle, words in named]
        else:
            kept = [_kept(draft, run, handle, words) for handle, words in named]
        return " ".join([words + sign for words, sign in zip(kept, signs, strict=True) if words])

    if "@" in draft.text:
        # In a post of nothing but mentions, the names are the message.
        worded = bool(ANY_OWN_WORD.search(draft.text) or LETTER.search(MENTION.sub("", draft.text)))
        draft.replace(MENTIONS, visible)


def _words_of(draft: Draft, handle: str) -> Words:
    """A handle that is one word, however it is spelt, is returned as it is."""
    if len(handle) < 60 and _is_one_word(handle):
        return (handle,)
    return words_in(draft, handle.rpartition(".")[0] if "@" in handle else handle)


@lru_cache(maxsize=4096)
def _is_one_word(handle: str) -> bool:
    if "_" in handle:
        return False
    return is_word(handle) or (handle.isalpha() and not handle.isascii()) or is_disguised_word(handle)


def _is_sentence(named: list[tuple[str, Words]]) -> bool:
    if 2 * sum([words == (handle,) for handle, words in named]) > len(named):
        return True
    if not all(words for _, words in named):
        return False
    every = [word for _, words in named for word in words]
    return len(every) >= 3 and (has_clause_mark(every) or any(map(is_crude, every)))


def _kept(draft: Draft, run: regex.Match, handle: str, words: Words) -> str:
    """What stays of a handle: a word anywhere, and what may be words where it is a part of the sentence."""
    if words == (handle,):
        return handle
    if not words and not handle.isalpha():
        return ""
    written = run[0]
    inside = written.startswith(handle, 1) and run.start() > 0 and follows_word(run)
    closes = written.endswith(handle)
    if 0 < len(words) < 3 and (inside or (closes and GOES_ON.match(run.string, run.end()))):
        return " ".join(words)
    if words and _read_words(draft, handle, words, run):
        return ""
    ends = closes and run.string[run.end() : run.end() + 1] in (".", "!", "?")
    return handle if (inside or ends) and handle.isalpha() and not JOINT.search(handle) else ""


def read_name(draft: Draft, name: str, match: regex.Match) -> None:
    """Set aside a name that says something. It counts as quoted, since its bearer may have chosen it."""
    _read_words(draft, name, words_in(draft, name), match)


def _read_words(draft: Draft, name: str, words: Words, match: regex.Match) -> bool:
    if len(words) == 2 and words[0].islower() and ("_" in name or "-" in name):
        phrase = all(len(word) > 2 and not is_name(word) for word in words)
    else:
        phrase = len(words) > 3 or (len(words) == 3 and has_clause_mark(words))
    if says := phrase or any(map(is_crude, words)):
        draft.set_aside(" ".join(words), match, quoted=True)
    return says
