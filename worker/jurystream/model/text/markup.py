"""HTML and BBCode to the text that a reader sees. A quotation becomes lines that start with ">"."""

import html

import regex

from jurystream.model.text.draft import Draft
from jurystream.model.text.lexicon import has_clause_mark, is_crude
from jurystream.model.text.links import read_address
from jurystream.model.text.names import read_name

# An unclosed tag or comment matches to the end of the text, which keeps the scan linear.
MARKUP = regex.compile(
    r"""<!--(?:(?P<shut>-?>)|.*?(?:(?P<shut>--!?>)|\Z))
      | <(?P<code>(?i:script|style))(?=[\s/>]).*?(?:(?P<shut></(?i:(?P=code))\s*+>)|\Z)
      | <(?P<closing>/)?(?P<name>[a-zA-Z][^\s/>]*+)
        (?: [\s/]++
          | (?i:alt)\s*+=\s*+(?:"(?P<alt>[^"]*+)"|'(?P<alt>[^']*+)')
          | (?i:title)\s*+=\s*+(?:"(?P<title>[^"]*+)"|'(?P<title>[^']*+)')
          | [^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))? )*+
        (?P<shut>>)?
      | <[!?/][^>]*+(?P<shut>>)?
      | [\r\n]+""",
    regex.VERBOSE | regex.DOTALL,
)
ENTITY = regex.compile(r"&(?:[a-zA-Z][a-zA-Z0-9]{1,31};|#[0-9]{1,8}+;?|#[xX][0-9a-fA-F]{1,8}+;?)")
BLOCK = regex.compile(
    r"address|article|aside|blockquote|br|d[dlt]|details|div|figcaption|figure|footer|h[1-6r]|header"
    r"|li|[ou]l|p|pre|section|summary|table|t[dhr]"
)

INLINE = (
    "a|abbr|b|big|center|cite|code|del|em|font|i|img|ins|kbd|mark|s|small|span|strike|strong|su[bp]|tt|u|wbr"
)
BB_BLOCK = r"quote|list|[ou]l|li|\*|h[1-6r]|br|p|table|t[dhr]"
BB_INLINE = (
    "b|i|u|s|strike|del|ins|su[bp]|url|email|img|colou?r|size|font|highlight|i?spoiler|details|i?code"
    "|center|left|right|justify|align|indent|user|mention|attach|media|video|youtube"
)
# Only well-known tags, well formed: anything else in brackets is text.
FORUM_TAG = regex.compile(
    rf"""<!--(?P<hidden>(?:[^<>-]++|-(?!->))*+)-->
      | <(?P<code>script|style)(?P<attributes>\s[^<>]*+)?>
        (?P<hidden>(?:[^<]++|<(?!/?(?:script|style)))*+)</(?P=code)>
      | <(?P<closing>/)?(?P<name>{BLOCK.pattern}|{INLINE}|html|body|tbody|thead|script|style)
        (?P<attributes>(?:\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>"']++))*+)\s*+/?>
      | \[(?P<closing>/)?(?P<name>{BB_BLOCK}|{BB_INLINE})
        (?:=(?P<value>[^\[\]\n]*+)|(?P<attributes>\ \w++=[^\[\]\n]*+))?\](?!\(https?:)
      | \n""",
    regex.VERBOSE | regex.IGNORECASE,
)
FORUM_BLOCK = regex.compile(f"{BLOCK.pattern}|{BB_BLOCK}")
ATTRIBUTE = regex.compile(r"""(?:(?<![\w-])([\w-]++)=)?(?:"([^"]*+)"|'([^']*+)'|(\S++))""")
POST_NUMBER = regex.compile(r", \w+: ?\d+")  # after the name in Discourse's and XenForo's quotations
TERM = regex.compile(r"\p{L}{3,}")
KEYWORDS = regex.compile(r"[a-z0-9 _:;.,#%()-]*")
CODE_TERM = regex.compile(
    "alert|background|block|body|bold|border|center|color|console|const|display|document|else|false|"
    "family|font|for|function|height|hidden|href|html|important|left|let|location|log|margin|new|none|"
    "null|padding|red|return|right|size|solid|text|this|true|var|weight|width|window"
)


def strip_html(draft: Draft) -> None:
    depth = 0

    def visible(match: regex.Match) -> str:
        nonlocal depth
        if not match[0].startswith("<"):
            return " "
        if not match["shut"]:
            return match[0]
        name = (match["name"] or "").lower()
        if match["title"]:
            draft.set_aside(match["title"], match)
        if name == "blockquote":
            depth = max(0, depth - 1) if match["closing"] else depth + 1
        if BLOCK.fullmatch(name):
            return "\n> " if depth else "\n"
        return f" {match['alt']} " if name == "img" and match["alt"] else ""

    draft.replace(MARKUP, visible)


def strip_forum_tags(draft: Draft) -> None:
    """Tags in plain text. A forum may show these literally, so words inside a tag are set aside, not lost."""
    if "[" not in draft.text and "<" not in draft.text:
        return
    steps = _quotation_steps(draft.text)
    depth = 0

    def visible(match: regex.Match) -> str:
        nonlocal depth
        name = (match["name"] or "").lower()
        if name in ("url", "user") and match[0] in ("[URL]", "[USER]") and f"[/{match['name']}]" not in ends:
            return match[0]  # a mask
        if match["hidden"] or match["value"] or match["attributes"]:
            _set_aside_words(draft, match)
        depth += steps.get(match.start(), 0)
        if match[0] == "\n" or FORUM_BLOCK.fullmatch(name):
            return "\n> " if depth else "\n"
        return " " if name == "img" or (name == "url" and _ends_address(match)) else ""

    ends = {end for end in ("[/URL]", "[/USER]") if end in draft.text}
    draft.replace(FORUM_TAG, visible)


def _ends_address(tag: regex.Match) -> bool:
    return (
        bool(tag["closing"]) and "://" in tag.string[max(0, tag.start() - 300) : tag.start()].split("]")[-1]
    )


def _quotation_steps(text: str) -> dict[int, int]:
    """Where quotations open (+1) and close (-1). One that is never closed is no quotation."""
    steps: dict[int, int] = {}
    opened: list[int] = []
    for tag in FORUM_TAG.finditer(text) if "quote" in text.lower() else ():
        if (tag["name"] or "").lower() in ("quote", "blockquote"):
            if not tag["closing"]:
                opened.append(tag.start())
            elif opened:
                steps |= {opened.pop(): 1, tag.start(): -1}
    return steps


def _set_aside_words(draft: Draft, tag: regex.Match) -> None:
    if tag["hidden"] and not all(map(CODE_TERM.fullmatch, TERM.findall(tag["hidden"].lower()))):
        draft.set_aside(tag["hidden"], tag)
    values = [("", tag["value"].strip("\"'"))] if tag["value"] else []
    attributes = [(key.lower(), "".join(value)) for key, *value in ATTRIBUTE.findall(tag["attributes"] or "")]
    if loose := [value for key, value in attributes if not key]:
        draft.set_aside(" ".join(loose), tag)
    for key, value in values + [(key, value) for key, value in attributes if key]:
        if key in ("alt", "title") or (not key and (tag["name"] or "").lower() in ("spoiler", "details")):
            draft.set_aside(value, tag)
        elif key in ("class", "rel", "style"):
            if _says_something(value):
                draft.set_aside(value, tag)
        elif "://" in value and " " not in value:
            read_address(draft, value, tag)
        elif " " in (words := POST_NUMBER.sub("", value)):
            draft.set_aside(words, tag, quoted=(tag["name"] or "").lower() == "quote")
        else:
            read_name(draft, words, tag)


def _says_something(keywords: str) -> bool:
    """Whether an attribute that should hold keywords, such as "u-url mention", holds a message instead."""
    words = [word for word in keywords.split() if word.rstrip(".,!?").isalpha()]
    if any(map(is_crude, words)):
        return True
    return len(words) > 1 and (len(words) > 3 or has_clause_mark(words) or not KEYWORDS.fullmatch(keywords))


def decode_entities(draft: Draft) -> None:
    if "&" in draft.text:
        draft.replace(ENTITY, lambda match: html.unescape(match[0]))
