"""POST /batch: many analyze calls in one multipart body, as Google's client libraries send them."""

import asyncio
import json
import re
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from email.message import Message
from email.parser import HeaderParser
from http import HTTPStatus
from typing import NamedTuple, cast
from urllib.parse import parse_qsl, unquote

from aiohttp import web

from jurystream.api.guard import SLICE
from jurystream.api.intake import Intake
from jurystream.api.refusal import RefusedError
from jurystream.model.readout import in_chunks

MAX_CALLS = 1000
TOGETHER = 32
MAX_HEAD = 8190  # bytes of headers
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
    return HeaderParser().parsestr(head.decode("latin-1")), part[gap.end() :]


def calls_of(content_type: str, body: bytes) -> Iterator[Call]:
    """By hand, since Google's Python client ends its lines with LF alone, which aiohttp's reader refuses."""
    outer = Message()
    outer["Content-Type"] = content_type
    if outer.get_content_type() != "multipart/mixed" or not (boundary := outer.get_boundary()):
        raise RefusedError(400, "a batch must be multipart/mixed, with a boundary")
    _, *parts = (b"\n" + body).split(b"\n--" + boundary.encode(errors="replace"), MAX_CALLS + 2)
    if len(parts) > MAX_CALLS + 1:
        raise RefusedError(413, f"the batch has more than {MAX_CALLS} calls")
    if len(parts) < 2 or not parts.pop().startswith(b"--"):
        raise RefusedError(400, "the batch is empty or cut short")
    for part in parts:
        envelope, request = _headed(part)
        line = REQUEST_LINE.match(request)
        if not line or not unquote(line[1]).endswith(ANALYZE):
            raise RefusedError(400, f"each call in a batch must be POST {ANALYZE}")
        headers, content = _headed(request)
        name = " ".join(str(envelope.get("Content-ID", "")).split()).strip("<>")
        query = dict(parse_qsl(line[2].decode("latin-1")))
        yield Call(name, cast(Mapping[str, str], headers), query, content)


async def answer(
    intake: Intake, analyze: Callable[[bytes], Awaitable[str]], request: web.Request
) -> web.Response:
    calls = []
    for call in calls_of(request.headers.get("Content-Type", ""), await intake.body(request)):
        try:
            intake.check_key(request.headers, request.query)
        except RefusedError:
            intake.check_key(call.headers, call.query)
        calls.append(call)
    boundary = f"batch_{uuid.uuid4().hex}"

    async def part(call: Call) -> str:
        try:
            status, text = HTTPStatus.OK, await analyze(call.body)
        except RefusedError as error:
            status, text = HTTPStatus(error.status), json.dumps(error.body())
        return (
            f"--{boundary}\r\nContent-Type: application/http\r\nContent-ID: <response-{call.id}>\r\n\r\n"
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json; charset=UTF-8\r\n"
            f"Content-Length: {len(text.encode())}\r\n\r\n{text}\r\n"
        )

    parts: list[str] = []
    for some in in_chunks(calls, lambda: SLICE, TOGETHER, lambda call: len(call.body)):
        parts += await asyncio.gather(*map(part, some))
    return web.Response(
        body="".join([*parts, f"--{boundary}--\r\n"]).encode(),
        headers={"Content-Type": f"multipart/mixed; boundary={boundary}"},
    )
