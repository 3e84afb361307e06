"""HTML to the text that a reader sees. A blockquote becomes lines that start with ">"."""

import html

import regex

from jurystream.model.text.draft import Draft

# An unclosed tag or comment matches to the end of the text, which keeps the scan linear.
MARKUP = regex.compile(
    r"""<!--(?:(?P<shut>-?>)|.*?(?:(?P<shut>--!?>)|\Z))
      | <(?P<closing>/)?(?P<name>[a-zA-Z][^\s/>]*+)
        (?: [\s/]++
          | (?i:alt)\s*+=\s*+(?:"(?P<alt>[^"]*+)"|'(?P<alt>[^']*+)')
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


def strip_tags(draft: Draft) -> None:
    depth = 0

    def visible(match: regex.Match) -> str:
        nonlocal depth
        if not match[0].startswith("<"):
            return " "
        if not match["shut"]:
            return match[0]
        name = (match["name"] or "").lower()
        if name == "blockquote":
            depth = max(0, depth - 1) if match["closing"] else depth + 1
        if BLOCK.fullmatch(name):
            return "\n> " if depth else "\n"
        return f" {match['alt']} " if name == "img" and match["alt"] else ""

    draft.replace(MARKUP, visible)


def decode_entities(draft: Draft) -> None:
    if "&" in draft.text:
        draft.replace(ENTITY, lambda match: html.unescape(match[0]))
