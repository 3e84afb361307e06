"""The paths, and what all of them share: one shape of refusal, metrics, and a log without text or keys."""

import logging
import time
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, generate_latest

from jurystream.api import coral, openapi, verdicts
from jurystream.api.connections import Connections
from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake
from jurystream.api.perspective import routes as perspective
from jurystream.api.refusal import RefusedError
from jurystream.logs import fields
from jurystream.moderation.metrics import READY
from jurystream.settings import Settings

GAVE_UP = 499  # nginx's status for a caller who left before the answer
REQUESTS = Counter("jurystream_http_requests", "Requests answered. 499: the caller left.", ["path", "status"])
LATENCY = Histogram(
    "jurystream_http_latency_seconds",
    "From a request's headers until its answer.",
    ["path"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 2.5, 10, 60),
)

log = logging.getLogger(__name__)


@web.middleware
async def accounted(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Only the route's name is recorded. The URL itself may hold a key, or anything else."""
    resource, started = request.match_info.route.resource, time.perf_counter()
    path, status = resource.canonical if resource else "other", GAVE_UP
    try:
        response = await _answer(request, handler)
        status = response.status
        return response
    finally:
        seconds = time.perf_counter() - started
        REQUESTS.labels(path, status).inc()
        LATENCY.labels(path).observe(seconds)
        log.debug("a request", extra=fields(path=path, status=status, seconds=round(seconds, 4)))


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusedError as error:
        response = error.response()
    except web.HTTPException as error:
        response = RefusedError(error.status, f"{error.reason}: see /openapi.json").response()
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
    except Exception as error:
        log.exception("a request failed")
        response = RefusedError(500, f"judging failed with {type(error).__name__}").response()
    if not request.content.is_eof():
        response.force_close()
    return response


def new_app(guard: GuardedModerator, connections: Connections, settings: Settings) -> web.Application:
    intake = Intake(settings)

    async def described(_: web.Request) -> web.Response:
        return web.json_response(openapi.document())

    async def live(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(status=503 if guard.outage else 200, text=f"{guard.outage or 'ok'}\n")

    async def metrics(_: web.Request) -> web.Response:
        READY.set(not guard.outage)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application(middlewares=[connections.noted, accounted])
    app.add_routes(
        [
            web.post("/v1/verdicts", partial(verdicts.answer, intake, guard)),
            web.post("/coral", partial(coral.answer, intake, guard, settings)),
            *perspective.routes(intake, guard, settings.api_url),
            web.get("/openapi.json", described),
            web.get("/live", live),
            web.get("/ready", ready),
            web.get("/metrics", metrics),
        ]
    )
    return app
