"""Discord's and Slack's markup to the text that a reader sees."""

import re
from functools import cache

import emoji
import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import is_word
from jurystream.model.text.links import read_address
from jurystream.model.text.names import read_name

TAG = regex.compile(
    r"""<(?: a?:(?P<emoji>\w++):\d++
           | (?:@[!&]?|\#)\d++ | t:-?\d++(?::[a-zA-Z])? | /(?P<text>[\w\ -]++):\d++
           | (?: (?P<person>@)[A-Z]++\d[A-Z\d]*+ | \#[A-Z]++\d[A-Z\d]*+
               | !(?:here|channel|everyone|subteam\^[A-Z\d]++|date\^\d++\^(?:\{\w++\}|at|[\ ,])++)
               | (?P<address>(?:https?://|mailto:)[^\s<>|]++) )
             (?:\|(?P<text>[^<>]*+))? )>""",
    regex.VERBOSE,
)
SHORTCODE = regex.compile(r":(?<!\w:)(?:skin-tone-\d|(?P<emoji>[a-z][a-z0-9_-]++|[+-]1|100)):(?!\w)")
ANY_SHORTCODE = re.compile(r":[a-z0-9_+-]{2,}+:")
QUOTE_ALL = re.compile(r"^(?:>>>|&gt;&gt;&gt;) ", re.MULTILINE)
QUOTED_LINE = re.compile(r"\n *+(?:>|&gt;)")
LINE_BREAKS = regex.compile(r"\n++")


def strip_chat_markup(draft: Draft) -> None:
    def custom_emoji(name: str, match: regex.Match) -> str:
        """Its name is shown where the picture is missing."""
        if is_word(name):
            return f" {name} "
        read_name(draft, name, match)
        return " "

    def tag(match: regex.Match) -> str:
        if match["emoji"]:
            return custom_emoji(match["emoji"], match)
        address = (match["address"] or "").removeprefix("mailto:")
        if not match["text"]:
            return f" {address} "
        if address:
            read_address(draft, address, match)
        return (match["person"] or "") + match["text"]

    def shortcode(match: regex.Match) -> str:
        return (_pictures().get(match[0]) or custom_emoji(match["emoji"], match)) if match["emoji"] else ""

    if ">" in draft.text:
        draft.replace(TAG, tag)
        if (start := quoted_from(draft.text)) is not None:
            draft.replace(LINE_BREAKS, lambda match: "\n> " if match.start() > start else match[0])
    if ":" in draft.text and ANY_SHORTCODE.search(draft.text):
        draft.replace(SHORTCODE, shortcode)


def quoted_from(text: str) -> int | None:
    """Where a ">>>" quotes the rest of a post: not in code, or among an e-mail's nested quotations."""
    mark = QUOTE_ALL.search(text)
    if not mark or text.count("```", 0, mark.start()) % 2 or QUOTED_LINE.search(text, mark.end()):
        return None
    return mark.start()


@cache
def _pictures() -> dict[str, str]:
    """By shortcode, with no joiner or selector, as the letters of a post are by now."""
    return {
        code: regex.sub(r"[\u200d\ufe0f\p{Emoji_Modifier}]", "", picture)
        for picture, data in emoji.EMOJI_DATA.items()
        for code in (data["en"], *data.get("alias", ()))
    }
