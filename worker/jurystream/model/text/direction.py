"""Text under a right-to-left override, in the order in which it is shown."""

import re

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import is_word

OVERRIDE = "\u202e"
OPENERS = "\u202a\u202b\u202d\u202e\u2066\u2067\u2068"
CLOSERS = "\u202c\u2069"
MARK = re.compile(f"([{OPENERS}{CLOSERS}])")
OVERRIDDEN = regex.compile(f"{OVERRIDE}[^\n\r\x85\u2029]*+")  # a paragraph's end closes every mark
DEEPEST = 60  # about where Unicode's algorithm stops counting, too
WORD = re.compile(r"[^\W\d_]{3,}")


def undo_overrides(draft: Draft) -> None:
    """Some platforms strip the marks. So the text as stored is read too, if it makes more words."""

    def shown(match: regex.Match) -> str:
        line = match[0]
        text = _reordered(line) if MARK.search(line, 1) else line[::-1]
        if len(text) > 4 and _word_count(line) > _word_count(text):
            draft.set_aside(MARK.sub("", line), match)
        return text

    draft.replace(OVERRIDDEN, shown)


def _word_count(text: str) -> int:
    return sum(map(is_word, WORD.findall(text)))


def _reordered(line: str) -> str:
    """Marks nest. An override turns its own letters round, and moves each inner stretch as a whole."""
    stack: list[tuple[bool, list[str]]] = [(False, [])]
    ignored = 0

    def close() -> None:
        backwards, parts = stack.pop()
        stack[-1][1].append("".join(reversed(parts) if backwards else parts))

    pieces = MARK.split(line)
    for mark, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if mark in OPENERS and len(stack) <= DEEPEST:
            stack.append((mark == OVERRIDE, []))
        elif mark in OPENERS:
            ignored += 1
        elif ignored:
            ignored -= 1
        elif len(stack) > 1:
            close()
        backwards, parts = stack[-1]
        parts.append(text[::-1] if backwards else text)
    while len(stack) > 1:
        close()
    return "".join(stack[0][1]).ljust(len(line), "\u202c")  # the same length, so spans stay near their words
