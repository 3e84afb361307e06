"""Who may ask, from where, and what a browser may do with the answer."""

import asyncio
import hashlib
import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from aiohttp import web
from yarl import URL

from jurystream.console.accounts import LONGEST, Accounts
from jurystream.settings import Settings

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

SESSION_COOKIE, SEAT_COOKIE = "jurystream_session", "jurystream_seat"
LOCAL_USER = "local"
LOCAL_NAMES = {"localhost", "127.0.0.1", "::1"}
PROBES = ("/live", "/ready")
FORWARDED = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Visitor(NamedTuple):
    name: str
    seat: str  # one for each browser
    has_session: bool


VISITOR = web.RequestKey("visitor", Visitor)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, settings: Settings, accounts: Accounts) -> None:
        self.settings, self.accounts = settings, accounts
        self.public = URL(settings.console_url) if settings.console_url else None
        self.names = LOCAL_NAMES | {settings.host.lower(), *([self.public.host] if self.public else [])}
        self.names -= {"0.0.0.0", "::"}
        self.private = is_loopback(settings.host) and not (self.public or settings.console_user_header)

    def set_cookie(self, response: web.StreamResponse, name: str, value: str) -> None:
        secure = bool(self.public and self.public.scheme == "https")
        response.set_cookie(name, value, httponly=True, samesite="Lax", secure=secure)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in PROBES:  # they come by the pod's address, and tell nothing
            return await handler(request)
        self._refuse_strangers(request)
        if request.path == "/sign-in" or request.path.startswith("/static/"):
            return await handler(request)
        name, has_session = await asyncio.to_thread(self._identify, request)
        if not name:
            raise web.HTTPSeeOther("/sign-in")
        browser = request.cookies.get(SEAT_COOKIE) or secrets.token_hex(16)
        seat = hashlib.sha256(ascii((browser, name)).encode()).hexdigest()[:32]
        request[VISITOR] = Visitor(name, seat, has_session)
        response = await handler(request)
        if not request.cookies.get(SEAT_COOKIE):
            self.set_cookie(response, SEAT_COOKIE, browser)
        return response

    def _refuse_strangers(self, request: web.Request) -> None:
        """Another site can point its own name at this address, or have a moderator's browser send a form."""
        try:
            own = URL(f"http://{request.headers.get('Host', '')}")
        except ValueError:
            own = URL()
        if own.host not in self.names:
            raise web.HTTPMisdirectedRequest(text="The console has another name. Set JURYSTREAM_CONSOLE_URL.")
        origins = {str(url.origin()) for url in (own, self.public) if url}
        origin, reads = request.headers.get("Origin"), request.method in ("GET", "HEAD")
        embedded = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and (
            request.headers.get("Sec-Fetch-Dest") != "document"
        )
        if embedded or (origin not in origins and (origin or not reads)):
            raise web.HTTPForbidden(text="Only the console's own pages may ask this.")

    def _identify(self, request: web.Request) -> tuple[str | None, bool]:
        if (header := self.settings.console_user_header) and self._from_proxy(request):
            names = request.headers.getall(header, [])  # with two, one may be the browser's own
            if len(names) == 1 and names[0].isprintable() and 0 < len(names[0]) <= LONGEST:
                return names[0], False
        if (token := request.cookies.get(SESSION_COOKIE)) and (name := self.accounts.signed_in(token)):
            return name, True
        direct = not any(header in request.headers for header in FORWARDED)
        return LOCAL_USER if self.private and direct and not self.accounts.names() else None, False

    def _from_proxy(self, request: web.Request) -> bool:
        if not (request.remote and self.settings.console_proxies):
            return is_loopback(request.remote)
        return any(
            ipaddress.ip_address(request.remote) in network for network in self.settings.console_proxies
        )


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    if request.path.startswith("/static/"):
        response.headers["Cache-Control"] = "no-cache"
