"""A post's pictures. A browser gets them from the console's own address, and from no other."""

import base64
from typing import Any, NamedTuple

from jurystream.settings import Settings

# Only these reach a browser. SVG is not among them, since it can hold scripts and name other hosts.
TYPES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}


class Listed(NamedTuple):
    served: bool
    address: str


def listed(case: Any, settings: Settings) -> list[Listed]:
    address = (case.post or {}).get("image_url", "")
    return [Listed(True, "")] * bool(case.image) + [Listed(False, address)] * bool(address)


async def load(case: Any, place: int, settings: Settings) -> tuple[bytes, str] | None:
    """The picture and its media type."""
    try:
        picture = base64.b64decode((case.image or "").rpartition(",")[2] + "==", b"-_")
    except ValueError:
        return None
    found = ((picture, name) for start, name in TYPES.items() if picture.startswith(start) and not place)
    return next(found, None)
