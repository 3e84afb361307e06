"""Against two servers of our own on loopback: one is allowed, and the other must never hear from us."""

import asyncio
import gzip
from contextlib import suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from hypothesis import given
from hypothesis import strategies as st

from jurystream.model.sight import MAX_BYTES, UnreadError
from jurystream.pictures.fetching import allowed, fetch
from jurystream.settings import Settings, SettingsError

PREFIX = "https://cdn.example/uploads"
SIGNED = "/open/%28a%2Cb%29/a.png?as=a%2Fb%3A%27c%27&key=%7e%2b"


def fetched(path, prefix="/open/", seconds=30):
    """The bytes or the refusal, and the paths that were asked for."""
    asked = []

    async def outsider(request):
        asked.append("outsider")
        return web.Response()

    async def run():
        async def answer(request):
            asked.append(request.raw_path)
            name = request.path.rpartition("/")[2]
            onward = {
                "moved": "a.png",
                "up": "../closed/a.png",
                "away": str(other.make_url("/open/a.png")),
                "loop": "loop",
                "signed": SIGNED,
            }
            if name in onward:
                return web.Response(status=302, headers={"Location": onward[name]})
            if name == "packed":
                return web.Response(
                    body=gzip.compress(bytes(2 * MAX_BYTES)), headers={"Content-Encoding": "gzip"}
                )
            if name not in ("endless", "dripping", "cut"):
                return web.Response(body=b"picture", status=200 if name == "a.png" else 404)
            response = web.StreamResponse(headers={"Content-Length": "99"} if name == "cut" else {})
            await response.prepare(request)
            with suppress(ConnectionError):
                while name != "cut":
                    await response.write(bytes(100_000 if name == "endless" else 1))
                    await asyncio.sleep(0.001)
                request.transport.close()
            return response

        async with RawTestServer(outsider) as other, RawTestServer(answer) as site:
            try:
                return await fetch(
                    f"{site.make_url('')}{path}", [str(site.make_url(prefix))] if prefix else [], seconds
                )
            except UnreadError as error:
                return f"{error.sight.fault}: {error.sight.cause}"

    return asyncio.run(run()), asked


def test_nothing_is_fetched_by_default():
    assert Settings().image_urls == []
    assert fetched("/open/a.png", None) == ("not_fetched: IMAGE_URLS is empty, so nothing is fetched", [])


def test_a_redirect_is_followed_only_within_the_prefixes():
    assert fetched("/open/moved") == (b"picture", ["/open/moved", "/open/a.png"])
    for path in ("/open/up", "/open/away"):
        assert fetched(path) == ("not_fetched: it redirects out of IMAGE_URLS", [path])
    assert fetched("/closed/a.png") == ("not_fetched: its address is not under IMAGE_URLS", [])


@pytest.mark.parametrize(
    ("name", "seconds", "cause"),
    [
        ("gone", 30, "not_fetched: the server answered 404"),
        ("loop", 30, "not_fetched: it redirects more than 3 times"),
        ("cut", 30, "not_fetched: the request failed with ClientPayloadError"),
        ("dripping", 0.2, "not_fetched: it did not arrive within 0.2 s"),
        ("endless", 30, "too_large: it has more than 5000000 bytes"),
    ],
)
def test_a_fetch_that_fails_names_the_cause(name, seconds, cause):
    assert fetched(f"/open/{name}", seconds=seconds)[0] == cause


def test_a_signed_address_is_requested_as_it_was_written():
    assert fetched(SIGNED) == (b"picture", [SIGNED])
    assert fetched("/open/signed") == (b"picture", ["/open/signed", SIGNED])
    assert fetched("/open/ü 1/a.png#top")[1] == ["/open/%C3%BC%201/a.png"]
    assert fetched("/open/old/%2e%2e/a.png")[1] == ["/open/a.png"]


def test_a_compressed_body_is_not_unpacked():
    assert len(fetched("/open/packed")[0]) < 100_000


@pytest.mark.parametrize(
    "address",
    [
        f"{PREFIX}/a b.png?v=2#top",
        " HTTPS://CDN.example:443/uploads/2027/../a.png",
        f"{PREFIX}/a..b.png",
        "//cdn.example/uploads/a.png",
    ],
)
def test_an_address_under_a_prefix_is_allowed_however_it_is_written(address):
    assert allowed(address, [PREFIX]) == allowed(address, [f"{PREFIX}/"]) is not None


@pytest.mark.parametrize(
    "address",
    [
        "http://cdn.example/uploads/a.png",
        "https://cdn.example:8443/uploads/a.png",
        "https://cdn.example.other.example/uploads/a.png",
        "https://cdn.example@other.example/uploads/a.png",
        "//other.example/uploads/a.png",
        "/uploads/a.png",
        "https://[/uploads/a.png",
        f"{PREFIX}-private/a.png",
        *(f"{PREFIX}/{up}a.png" for up in ("../", "%2e%2e/", "..%2f", "..\\", "%252e%252e/", "..;/")),
    ],
)
def test_an_address_that_only_resembles_a_prefix_is_not(address):
    assert allowed(address, [PREFIX]) is None


@given(st.lists(st.sampled_from(["/", "..", ".", "%2e", "%2f", "\\", "@", "?", "#", ":", "a", "\n", "ü"])))
def test_whatever_is_allowed_lies_under_the_prefix(pieces):
    if url := allowed(PREFIX + "".join(pieces), [PREFIX]):
        assert (url.host, url.port, url.parts[1]) == ("cdn.example", 443, "uploads")
        assert ".." not in url.parts


@pytest.mark.parametrize(
    "prefix", ["cdn.example", "https://", "*", "https://*.example/", "https://a:b@cdn.example/"]
)
def test_a_prefix_names_one_host(prefix):
    with pytest.raises(SettingsError, match="image_urls"):
        Settings.load(image_urls=prefix)
