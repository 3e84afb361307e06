"""The pictures that a post shows: in its two fields, and in its text's HTML, BBCode or Markdown."""

import base64
import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import unquote

from jurystream.messages import Post
from jurystream.model.sight import UnreadError, check_size

MAX_PICTURES = 8  # that are read in one post
MOST_TAGS = 200  # different ones. Parsing is slow, so a further one counts as a picture that is not fetched
EMBEDDED = re.compile(
    r"""(?P<tag><img(?=[\s/])(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+)
      | \[img\b[^\[\]]*+\](?P<forum>[^\[]++)\[/img\]
      | !\[[^\[\]]*+\]\(\s*+<?(?P<markdown>[^\s()<>]++)""",
    re.VERBOSE | re.IGNORECASE,
)
EMOJI = re.compile(
    r"emoji|emoticon|smil(?:ey|ie)|avatar", re.IGNORECASE
)  # in the class that a forum gives it
ICON = re.compile(r"(?:[1-5]?\d|6[0-4])(?:px)?")  # a side of up to 64 pixels
ADDRESS = re.compile(r"\s*https?://", re.IGNORECASE)
DATA_URI = re.compile(r"\s*data:[^,]{0,256},", re.IGNORECASE)


class Reference(NamedTuple):
    field: Literal["image", "image_url", "text"]
    value: str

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
        embedded = (value for value in dict.fromkeys(_embedded(post.text)) if value != post.image_url)
        found += [Reference("text", value) for value in islice(embedded, MAX_PICTURES + 1 - len(found))]
    return found


def _embedded(text: str) -> Iterator[str]:
    for number, (tag, forum, markdown) in enumerate(dict.fromkeys(EMBEDDED.findall(text))):
        if not tag:
            yield html.unescape(forum or markdown).strip()
        elif source := _Tag(tag).source() if number < MOST_TAGS else tag:
            yield source


class _Tag(HTMLParser):
    def __init__(self, opened: str) -> None:
        super().__init__()
        self.given: dict[str, str] = {}
        self.feed(f"{opened}>")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.given = {name: (value or "").strip() for name, value in reversed(attrs)}  # the first counts

    def source(self) -> str | None:
        """None for an emoji or an icon, which forums also write as <img>."""
        get = self.given.get
        if EMOJI.search(get("class", "")) or all(
            ICON.fullmatch(get(side, "")) for side in ("width", "height")
        ):
            return None
        return get("data-src") or get("src") or get("srcset", "").partition(" ")[0]
