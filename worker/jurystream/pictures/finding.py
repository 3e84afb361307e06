"""The pictures that a post shows: in its two fields, and in its text's HTML, BBCode or Markdown."""

import base64
import html
import re
from html.parser import HTMLParser
from typing import Literal, NamedTuple
from urllib.parse import unquote

from jurystream.messages import Post
from jurystream.model.sight import UnreadError, check_size
from jurystream.model.text.quotes import within_quotation

MAX_PICTURES = 8  # that are read in one post
MOST_TAGS = 200  # different ones. Parsing is slow, so a further one counts as a picture that is not fetched
EMBEDDED = re.compile(
    r"""(?P<tag><img(?=[\s/])(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+)
      | \[img\b[^\[\]]*+\](?P<forum>[^\[]++)\[/img\]
      | !\[[^\[\]]*+\]\(\s*+<?(?P<markdown>[^\s()<>]++)""",
    re.VERBOSE | re.IGNORECASE,
)
EMOJI = re.compile(r"emoji|emoticon|smil(?:ey|ie)|avatar", re.IGNORECASE)  # in a forum's class for it
ICON = re.compile(r"(?:[1-5]?\d|6[0-4])(?:px)?")  # a side of up to 64 pixels
ADDRESS = re.compile(r"\s*https?://", re.IGNORECASE)
DATA_URI = re.compile(r"\s*data:[^,]{0,256},", re.IGNORECASE)


class Reference(NamedTuple):
    field: Literal["image", "image_url", "text"]
    value: str
    quoted: bool = False  # the post shows it only inside quotations

    @property
    def is_address(self) -> bool:
        return not DATA_URI.match(self.value) and (self.field != "image" or bool(ADDRESS.match(self.value)))

    def decoded(self) -> bytes:
        """Base64 of either alphabet, with or without padding and line breaks."""
        header = DATA_URI.match(self.value)
        letters = "".join(unquote(self.value[header.end() if header else 0 :]).split()).rstrip("=")
        check_size(len(letters) * 3 // 4)
        try:
            return base64.b64decode(letters + "=" * (-len(letters) % 4), "-_", validate=True)
        except ValueError:
            raise UnreadError("broken", "it is neither base64 nor a data URI in base64") from None


def references(post: Post) -> list[Reference]:
    """At most one more than are read."""
    found = [Reference("image", post.image)] if post.image else []
    found += [Reference("image_url", post.image_url)] if post.image_url else []
    if "<" in post.text or "[" in post.text:
        embedded = _embedded(post.text)
        own = {value for value, quoted in embedded if not quoted}
        values = dict.fromkeys(value for value, _ in embedded if value != post.image_url)
        found += [Reference("text", value, value not in own) for value in values]
    return found[: MAX_PICTURES + 1]


def _embedded(text: str) -> list[tuple[str, bool]]:
    """Each address or data URI, and whether it stands in a quotation."""
    if not (matches := list(EMBEDDED.finditer(text))):
        return []
    is_quoted, found = within_quotation(text), []
    distinct = dict.fromkeys((match.groups(""), is_quoted(match.start())) for match in matches)
    for number, ((tag, forum, markdown), quoted) in enumerate(distinct):
        if not tag:
            values = [html.unescape(forum or markdown).strip()]
        else:
            values = _Tag(tag).sources() if number < MOST_TAGS else [tag]
        found += [(value, quoted) for value in values if value]
    return found


class _Tag(HTMLParser):
    def __init__(self, opened: str) -> None:
        super().__init__()
        self.given: dict[str, str] = {}
        self.feed(f"{opened}>")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.given = {name: (value or "").strip() for name, value in reversed(attrs)}  # the first counts

    def sources(self) -> list[str]:
        """Each that a page may show. None for an emoji or an icon, which forums also write as <img>."""
        get = self.given.get
        small = all(ICON.fullmatch(get(side, "")) for side in ("width", "height"))
        if small or EMOJI.search(get("class", "")):
            return []
        return [get("src", ""), get("data-src", ""), *(x.rstrip(",") for x in get("srcset", "").split()[:1])]
