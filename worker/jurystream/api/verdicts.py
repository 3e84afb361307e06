"""POST /v1/verdicts: posts in, verdicts out, as `classify` prints them."""

from typing import Any, cast, get_args

from aiohttp import web

from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake, json_of
from jurystream.api.refusal import RefusedError
from jurystream.messages import MalformedPostError, Post, Source
from jurystream.moderation.metrics import count_verdicts

MAX_POSTS = 1000
MAX_BODY = 8_000_000  # bytes: room for the largest picture, in base64


def posts_of(given: Any) -> list[Post]:
    """A comment that is not yet published has no id, so a post without one gets its place in the request."""
    listed = isinstance(given, list)
    if listed and len(given) > MAX_POSTS:
        raise RefusedError(413, f"the list has {len(given)} posts; the limit is {MAX_POSTS}")
    posts = []
    for place, fields in enumerate(given if listed else [given]):
        if isinstance(fields, dict) and fields.get("id") is None:
            fields = fields | {"id": place}
        try:
            posts.append(Post.of(fields))
        except MalformedPostError as error:
            raise RefusedError(400, f"post {place}: {error}" if listed else str(error)) from None
    return posts


def _request_of(body: bytes) -> tuple[list[Post], bool]:
    return posts_of(given := json_of(body)), isinstance(given, list)


async def answer(intake: Intake, guard: GuardedModerator, request: web.Request) -> web.Response:
    intake.check_key(request.headers, request.query)
    if (source := request.query.get("source", "forum")) not in get_args(Source):
        raise RefusedError(400, f"source must be one of {', '.join(get_args(Source))}")
    posts, listed = await guard.aside.parsed(_request_of, await intake.body(request, most=MAX_BODY))
    count_verdicts(verdicts := await guard.judge(posts, cast(Source, source)))
    text = ",".join(verdict.model_dump_json() for verdict in verdicts)
    return web.json_response(text=f"[{text}]\n" if listed else f"{text}\n")
