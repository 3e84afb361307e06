"""Markdown to the text that a reader sees."""

import re

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import is_word
from jurystream.model.text.links import read_address
from jurystream.model.text.spelling import unstarred

LINK = regex.compile(
    r"""(?P<image>!(?<!\w!))?\[(?P<text>[^\[\]]*+)\]
        \((?P<address>(?:https?://|www\.|[/\#])(?:[^\s()\[]++|\([^\s()\[]*+\))*+|)
          (?:\ ++(?:"(?P<title>[^"\[]*+)"|'(?P<title>[^'\[]*+)'))?\)""",
    regex.VERBOSE,
)
SPOILER = regex.compile(r">!((?:[^>!\n]++|>(?!!)|!(?!<))*+)!<|^ *+>!", regex.MULTILINE)
LINE_MARK = regex.compile(r"^[> ]*+\K(?:-?\#{1,6}\ |[*+-]\ (?=\S\S)|```)", regex.MULTILINE)
ANY_LINE_MARK = re.compile(r"\n[> ]*+(?:-?#+ |[*+-] |```)")
ANY_MARK = re.compile(r"[*_`^\\~|](?:(?<![~|])|[~|])")
ESCAPE = regex.compile(r"\\(?=[*_~`\[\]()#>.!-])")
# Marks that open are followed by text, and marks that close follow text. A gender star does neither.
EMPHASIS = regex.compile(
    r"""(?P<mark>\*\*\*|\*\*|__|~~|\|\||`)(?<!\*{4})(?!\*)(?P<text>(?:(?!(?P=mark))[^\n]){1,300}+)(?P=mark)
      | (?P<mark>\*)(?<!\*\*)(?![\s*]|(?<=\p{L}\*)(?:[iI]n(?:nen)?|[enrs])\b(?!\*))
        (?P<text>[^*\n]{1,300}+)(?<!\s)\*(?![iI]n(?:nen)?\b)
      | (?<![\p{L}\d_])(?P<mark>_)(?![\s_])(?P<text>[^_\n]{1,300}+)(?<!\s)_(?![\p{L}\d])
      | (?<=\p{L})(?P<mark>_)(?P<text>\p{L}{1,3}+)_(?=\p{L})
      | (?<=\p{L})(?:\*{4}(?=\p{L})|_{4}|~{4}|\|{4}|``|\^(?=\p{L}))""",
    regex.VERBOSE,
)
FLOOD = 10_000  # marks. Among so many, the inner ones stay beside their words.
LETTERS_BEFORE = regex.compile(r"(?r)\p{L}{0,30}")
LETTERS_AFTER = regex.compile(r"\p{L}{0,30}")


def strip_markdown(draft: Draft) -> None:
    def link_text(match: regex.Match) -> str:
        read_address(draft, match["address"], match)
        if match["title"]:
            draft.set_aside(match["title"], match)
        return f" {match['text']} " if match["image"] or "://" in match["text"] else match["text"]

    if "](" in draft.text:
        draft.replace(LINK, link_text)
    if ">!" in draft.text:
        draft.replace(SPOILER, lambda match: match[1] or "")
    if ANY_LINE_MARK.search("\n" + draft.text):
        draft.replace(LINE_MARK, "")


def strip_emphasis(draft: Draft) -> None:
    if not ANY_MARK.search(draft.text):
        return
    draft.replace(ESCAPE, "")
    for _ in range(3 if sum(map(draft.text.count, "*_~|`")) < FLOOD else 1):  # emphasis nests
        before = draft.text
        draft.replace(EMPHASIS, _unmarked)
        if draft.text == before:
            break


def _unmarked(match: regex.Match) -> str:
    """Stars that mask letters stay, as in "f*cking b*tch", and so do signs between s*p*a*c*e*d letters."""
    written, mark, text = match.group(0, "mark", "text")
    (start, end), post = match.span(), match.string
    if written[0] not in "*_^`":
        return text or ""
    head = LETTERS_BEFORE.match(post, 0, start)[0] if post[start - 1 : start].isalpha() else ""
    tail = LETTERS_AFTER.match(post, end)[0] if post[end : end + 1].isalpha() else ""
    if not text:
        return "" if is_word(head + tail) or written[0] not in "*^" else written
    if not head:
        return _before(tail, text) if len(tail) > 2 else text
    if mark == "`" and not text.isalpha():  # apostrophes
        return written
    if text.isalpha():
        if len(head) == len(text) == len(tail) == len(mark) == 1:
            return written
        if is_word(head + text + tail):
            return text
        masked = len(text) < 20 and "*" in written and "*" not in unstarred(head + written + tail)
        return written if masked or mark == "_" else text
    first = LETTERS_AFTER.match(text)[0]
    return text if mark == "__" or (is_word(head + first) and len(head + first) > 4) else written


def _before(tail: str, text: str) -> str:
    """Marks that close right before more letters may be all that parts two words."""
    last = LETTERS_BEFORE.match(text)[0]
    apart = len(last) > 2 and is_word(last) and is_word(tail) and not is_word(last + tail)
    return f"{text} " if apart else text
