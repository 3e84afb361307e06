"""Fetch a picture, from under the allowed prefixes and nowhere else. No cause quotes an address."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urljoin, urlsplit

from yarl import URL

from jurystream.model.sight import UnreadError, check_size

if TYPE_CHECKING:
    from aiohttp import ClientResponse

MOST_REDIRECTS = 3
REDIRECTS = (301, 302, 303, 307, 308)
HEADERS = {"User-Agent": "jurystream", "Accept": "image/jpeg, image/png, image/webp, image/gif, */*;q=0.1"}
UNESCAPED = "%/:?@[]!$&'()*+,;="
# A step up that is still in the path once it is resolved, and that a server might take.
HIDDEN_STEP = re.compile(r"(?:^|[/\\])\.\.(?:[/\\;]|$)")


def allowed(address: str, prefixes: Sequence[str], base: URL | None = None) -> URL | None:
    """The address as it will be requested, if it has a prefix's scheme, host, port and folder."""
    with suppress(ValueError):
        for prefix in map(URL, prefixes):
            written = urljoin(str(base or f"{prefix.scheme}:"), address.strip())  # //host/… has no scheme
            url = URL(written)
            if url.user or url.password or HIDDEN_STEP.search(unquote(url.path)):
                return None
            same = (url.scheme, url.raw_host, url.port) == (prefix.scheme, prefix.raw_host, prefix.port)
            if same and f"{url.raw_path}/".startswith(f"{prefix.raw_path.rstrip('/')}/"):
                return _spelt_as(written, url)
    return None


def _spelt_as(written: str, url: URL) -> URL:
    """A signed address holds only with the escapes that it came with, and URL() rewrites those."""
    parts = urlsplit(written)
    path = parts.path if unquote(parts.path) == url.path else url.raw_path  # or it had steps to resolve
    rest = quote(f"{path}?{parts.query}" if parts.query else path, safe=UNESCAPED)
    return URL(f"{url.origin()}{rest}", encoded=True)


async def fetch(address: str, prefixes: Sequence[str], seconds: float) -> bytes:
    if not prefixes:
        raise UnreadError("not_fetched", "IMAGE_URLS is empty, so nothing is fetched")
    if not (url := allowed(address, prefixes)):
        raise UnreadError("not_fetched", "its address is not under IMAGE_URLS")
    import aiohttp  # slow to import

    session = aiohttp.ClientSession(
        headers=HEADERS, skip_auto_headers=["Accept-Encoding"], auto_decompress=False
    )
    try:
        async with session, asyncio.timeout(seconds):
            for _ in range(MOST_REDIRECTS + 1):
                async with session.get(url, allow_redirects=False) as response:
                    if response.status not in REDIRECTS:
                        return await _body(response)
                    if not (url := allowed(response.headers.get("Location", ""), prefixes, url)):
                        raise UnreadError("not_fetched", "it redirects out of IMAGE_URLS")
    except TimeoutError:
        raise UnreadError("not_fetched", f"it did not arrive within {seconds:g} s") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise UnreadError("not_fetched", f"the request failed with {type(error).__name__}") from None
    raise UnreadError("not_fetched", f"it redirects more than {MOST_REDIRECTS} times")


async def _body(response: "ClientResponse") -> bytes:
    if response.status != 200:
        raise UnreadError("not_fetched", f"the server answered {response.status}")
    check_size(response.content_length or 0)
    body = bytearray()
    async for chunk in response.content.iter_any():
        check_size(len(body) + len(chunk))
        body += chunk
    return bytes(body)
