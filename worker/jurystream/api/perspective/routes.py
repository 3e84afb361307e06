"""Perspective's paths."""

from functools import partial

from aiohttp import web

from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake
from jurystream.api.perspective import batch, discovery
from jurystream.api.perspective.analyze import analyze, offered
from jurystream.api.refusal import RefusedError


def routes(intake: Intake, guard: GuardedModerator, address: str | None) -> list[web.RouteDef]:
    async def one(request: web.Request) -> web.Response:
        intake.check_key(request.headers, request.query)
        return web.json_response(text=await analyze(guard, await intake.body(request)))

    async def suggest(_: web.Request) -> web.Response:
        raise RefusedError(501, "this server stores no comments, so it takes no suggested scores")

    async def discover(request: web.Request) -> web.Response:
        if request.query.get("version", discovery.VERSION) != discovery.VERSION:
            raise RefusedError(404, f"the only version is {discovery.VERSION}")
        root = (address or f"{request.scheme}://{request.host}").rstrip("/") + "/"
        document = discovery.document(root, offered(guard))
        return web.json_response(document, headers={"Cache-Control": "no-store"})  # it holds the Host header

    return [
        web.post(batch.ANALYZE, one),
        web.post("/v1alpha1/comments:suggestscore", suggest),
        web.post("/batch", partial(batch.answer, intake, guard)),
        web.get("/$discovery/rest", discover),
    ]
