"""POST /batch: many analyze calls in one multipart body, as Google's client libraries send them."""

import asyncio
import json
import re
import uuid
from collections.abc import Mapping
from email.message import Message
from email.parser import HeaderParser
from http import HTTPStatus
from typing import NamedTuple, cast
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake
from jurystream.api.perspective.analyze import analyze
from jurystream.api.refusal import RefusedError

MAX_CALLS = 1000
TOGETHER = 8
MAX_HEAD = 8190  # bytes of headers
MOST_HEADERS = 50  # they are parsed before any key is known
MAX_TYPE = 200  # characters of the Content-Type. A boundary has at most 70
ANALYZE = "/v1alpha1/comments:analyze"
REQUEST_LINE = re.compile(rb"POST ([^\s?]++)\??(\S*+)[^\n]*+(?=\n)")
BLANK_LINE = re.compile(rb"\n\r?\n")


class Call(NamedTuple):
    id: str
    headers: Mapping[str, str]
    query: dict[str, str]
    body: bytes


def _headed(part: bytes) -> tuple[Message, bytes]:
    """The headers on the lines after the first, and what follows them."""
    if not (gap := BLANK_LINE.search(part, endpos=MAX_HEAD)):
        raise RefusedError(400, "a part of the batch has no end to its headers")
    head = part[: gap.start()].partition(b"\n")[2]
    if head.count(b"\n") >= MOST_HEADERS:
        raise RefusedError(400, f"a part of the batch has more than {MOST_HEADERS} headers")
    return HeaderParser().parsestr(head.decode("latin-1")), part[gap.end() :]


def _delimiter(content_type: str) -> bytes:
    outer = Message()
    outer["Content-Type"] = content_type if len(content_type) <= MAX_TYPE else ""
    if outer.get_content_type() != "multipart/mixed" or not (boundary := outer.get_boundary()):
        raise RefusedError(400, "a batch must be multipart/mixed, with a boundary")
    return b"\n--" + boundary.encode(errors="replace")


def _call_of(part: bytes) -> Call:
    envelope, request = _headed(part)
    line = REQUEST_LINE.match(request)
    if not line or not unquote(line[1]).endswith(ANALYZE):
        raise RefusedError(400, f"each call in a batch must be POST {ANALYZE}")
    headers, content = _headed(request)
    name = " ".join(str(envelope.get("Content-ID", "")).split()).strip("<>")
    return Call(name, cast(Mapping[str, str], headers), dict(parse_qsl(line[2].decode("latin-1"))), content)


def calls_of(body: bytes, content_type: str) -> list[Call]:
    """By hand, since Google's Python client ends its lines with LF alone, which aiohttp's reader refuses."""
    _, *parts = (b"\n" + body).split(_delimiter(content_type), MAX_CALLS + 2)
    if len(parts) > MAX_CALLS + 1:
        raise RefusedError(413, f"the batch has more than {MAX_CALLS} calls")
    if len(parts) < 2 or not parts.pop().startswith(b"--"):
        raise RefusedError(400, "the batch is empty or cut short")
    return list(map(_call_of, parts))


async def _keyed_body(intake: Intake, request: web.Request, content_type: str) -> bytes:
    """Google's clients put the key into each call. The first one's is checked as soon as it has arrived."""
    try:
        intake.check_key(request.headers, request.query)
    except RefusedError as error:
        refusal: RefusedError | None = error
    else:
        return await intake.body(request)

    def vouches(beginning: bytes) -> bool:
        nonlocal refusal
        part = (b"\n" + beginning).partition(_delimiter(content_type))[2]
        if len(BLANK_LINE.split(part, 2)) > 2:
            intake.check_key((first := _call_of(part)).headers, first.query)
            refusal = None
        if refusal and len(beginning) > 2 * MAX_HEAD:
            raise refusal
        return not refusal

    body = await intake.body(request, vouches)
    if refusal:
        raise refusal
    return body


async def answer(intake: Intake, guard: GuardedModerator, request: web.Request) -> web.Response:
    content_type = request.headers.get("Content-Type", "")
    calls = await guard.aside.parsed(calls_of, await _keyed_body(intake, request, content_type), content_type)
    boundary = f"batch_{uuid.uuid4().hex}"

    async def part(call: Call) -> str:
        try:
            status, text = HTTPStatus.OK, await analyze(guard, call.body, bulk=True)
        except RefusedError as error:
            status, text = HTTPStatus(error.status), json.dumps(error.body())
        return (
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <response-{call.id}>\r\n\r\n"
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json; charset=UTF-8\r\n"
            f"Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n"
        )

    parts: list[str] = []
    for start in range(0, len(calls), TOGETHER):
        parts += await asyncio.gather(*map(part, calls[start : start + TOGETHER]))
    return web.Response(
        body="".join([*parts, f"--{boundary}--\r\n"]).encode(),
        headers={"Content-Type": f"multipart/mixed; boundary={boundary}"},
    )
