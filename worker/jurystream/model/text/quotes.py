"""Which passages are the author's own. Only what a forum shows as a quotation excuses a post from a hold."""

import re
from bisect import bisect_right
from collections.abc import Callable

from jurystream.model.text.chat import quoted_from
from jurystream.model.text.passages import Passage, Prepared

MARK = r"(?:>|&gt;)"
# The first mark of a line as it was sent, unless it starts an emoticon, a spoiler or a link to post 123.
QUOTED_LINE = re.compile(rf"(?:^|(?<=\r)|<(?:br|p|div)\b[^<>]*+>) *+{MARK}(?![:;=_.!]|{MARK}\d)", re.I | re.M)
LINE_END = re.compile(r"[\n\r]|<br\b|</(?:p|div)>|\Z", re.I)
TAG = re.compile(r"\[(/?)(quote|code|noparse)\b[^\[\]]*+\]|<(/?)(blockquote|code|pre)\b[^<>]*+>", re.I)


def own_passages(text: str, prepared: Prepared) -> list[Passage]:
    """Stripping markup can move a ">" to a line's start, so quotations are looked up in the text as sent."""
    if not any(passage.quoted for passage in prepared.passages):
        return prepared.passages
    is_within = within_quotation(text)

    def is_quoted(passage: Passage) -> bool:
        if passage.aside or not passage.quoted:
            return passage.quoted
        return is_within(prepared.span(passage)[1] - 1)

    return [passage for passage in prepared.passages if not is_quoted(passage)]


def quoted_flags(text: str, prepared: Prepared) -> list[bool]:
    """For each passage, whether it is not the author's own."""
    if len(own := own_passages(text, prepared)) == len(prepared.passages):
        return [False] * len(own)
    distinct = set(own)
    return [passage not in distinct for passage in prepared.passages]


def within_quotation(text: str) -> Callable[[int], bool]:
    """A test for a place in the text as sent."""
    starts, ends, reach = [], [], 0
    for start, end in sorted(_quotations(text)):
        starts.append(start)
        ends.append(reach := max(reach, end))
    return lambda place: bool(at := bisect_right(starts, place)) and place < ends[at - 1]


def _quotations(text: str) -> list[tuple[int, int]]:
    """Quoted lines, all after a ">>>", and quotation tags that are closed and stand outside code."""
    spans, end = [], 0
    while mark := QUOTED_LINE.search(text, end):
        stop = LINE_END.search(text, mark.end())
        spans.append((mark.start(), end := stop.start() if stop else len(text)))
    if (start := quoted_from(text)) is not None:
        spans.append((start, len(text)))
    opened: list[int] = []
    code = None
    for tag in TAG.finditer(text):
        closing, name = bool(tag[1] or tag[3]), (tag[2] or tag[4]).lower()
        if code or not name.endswith("quote"):
            code = None if closing and code in (None, name) else code or name
        elif not closing:
            opened.append(tag.start())
        elif opened:
            spans.append((opened.pop(), tag.end()))
    return spans
