"""A post's text as it may be shown: the evidence set apart, and nothing that a terminal would obey."""

import regex

from jurystream.messages import Evidence

CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]")


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: " " if match[0] in "\n\r\t" else "\ufffd", text)


def excerpt(text: str, evidence: Evidence | None, around: int) -> tuple[str, str, str]:
    """The text before the evidence, the evidence, and the text after it."""
    start, end = (evidence.start, evidence.end) if evidence else (0, 0)
    before = "…" * (start > around) + text[max(0, start - around) : start]
    marked = text[start:end][:1000] + "…" * (end - start > 1000)
    after = text[end : end + around] + "…" * (len(text) > end + around)
    return printable(before), printable(marked), printable(after)
