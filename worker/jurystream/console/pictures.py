"""A post's pictures. A browser gets them from the console's own address, and from no other."""

from typing import Any, NamedTuple

from jurystream.messages import Post
from jurystream.model.sight import UnreadError
from jurystream.pictures.fetching import allowed
from jurystream.pictures.finding import Reference, references
from jurystream.pictures.shown import bytes_of
from jurystream.settings import Settings

# Only these reach a browser. SVG is not among them, since it can hold scripts and name other hosts.
TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Listed(NamedTuple):
    served: bool
    address: str


def _references(case: Any) -> list[Reference]:
    """In the order of the label's `pictures`."""
    return references(Post.of({"id": case.id, "image": case.image} | case.post)) if case.post else []


def listed(case: Any, settings: Settings) -> list[Listed]:
    return [
        Listed(bool(allowed(each.value, settings.image_urls)), each.value)
        if each.is_address
        else Listed(True, "")
        for each in _references(case)
    ]


async def load(case: Any, place: int, settings: Settings) -> tuple[bytes, str] | None:
    """The picture and its media type. One at an address is fetched as a worker would, and is not stored."""
    try:
        picture = await bytes_of(_references(case)[place], settings)
    except (IndexError, UnreadError):
        return None
    return next(((picture, name) for start, name in TYPES.items() if picture.startswith(start)), None)
