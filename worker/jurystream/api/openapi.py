"""The OpenAPI document. Its schemas come from the classes that check requests and write responses."""

from functools import cache
from importlib.metadata import version
from typing import Any, get_args

from pydantic.json_schema import models_json_schema

from jurystream.api.coral import CoralRequest, CoralResponse
from jurystream.api.perspective.messages import AnalyzeCommentRequest, AnalyzeCommentResponse
from jurystream.api.refusal import Refusal
from jurystream.api.verdicts import MAX_POSTS
from jurystream.messages import Post, Source, Verdict

Json = dict[str, Any]
REF = "#/components/schemas/{model}"
KEYED: list[Json] = [{"bearer": []}, {"key": []}, {}]
REFUSALS = {
    "400": "The request is malformed.",
    "408": "The body came too slowly.",
    "413": "The request is too large.",
    "415": "The body is compressed.",
    "429": "Too much is under way. Try again.",
    "503": "A model does not answer. Try again.",
}
NO_KEY = {"401": "API_KEYS is set, and the key is not among them."}


def _ref(model: type) -> Json:
    return {"$ref": REF.format(model=model.__name__)}


def _one_or_more(model: type) -> Json:
    return {"oneOf": [_ref(model), {"type": "array", "items": _ref(model), "maxItems": MAX_POSTS}]}


def _content(schema: Json, media: str = "application/json") -> Json:
    return {"content": {media: {"schema": schema}}}


def _query(name: str, description: str, **schema: Any) -> Json:
    return {"name": name, "in": "query", "description": description, "schema": {"type": "string", **schema}}


def _post(name: str, summary: str, asked: Json, answer: Json, denied: dict[str, str], **more: Any) -> Json:
    responses = {"200": {"description": "The answer.", **answer}}
    for status, cause in (REFUSALS | denied).items():
        responses[status] = {"description": cause, **_content(_ref(Refusal))}
    body = {"required": True, **asked}
    return {
        "post": {"operationId": name, "summary": summary, "requestBody": body, "responses": responses} | more
    }


def _get(name: str, summary: str, media: str, unwell: str = "") -> Json:
    content = _content({"type": "object" if media == "application/json" else "string"}, media)
    responses = {"200": {"description": "The answer.", **content}}
    if unwell:
        responses["503"] = {"description": unwell, **content}
    return {"get": {"operationId": name, "summary": summary, "responses": responses}}


def _schemas() -> Json:
    taken, given = (
        (Post, CoralRequest, AnalyzeCommentRequest),
        (Verdict, CoralResponse, AnalyzeCommentResponse),
    )
    _, found = models_json_schema(
        [*((m, "validation") for m in taken), *((m, "serialization") for m in (*given, Refusal))],
        ref_template=REF,
    )
    found["$defs"]["Post"]["required"].remove("id")
    found["$defs"]["Post"]["properties"]["id"]["description"] = "Default: the post's place in the request."
    return dict(found["$defs"])


@cache
def document() -> Json:
    multipart = _content({"type": "string"}, "multipart/mixed")
    coral = _post(
        "coral",
        "Coral's external moderation phase",
        _content(_ref(CoralRequest)),
        _content(_ref(CoralResponse)),
        {"403": "The signature is wrong, or CORAL_SECRETS is not set."},
        security=[{"coral": []}],
        parameters=[
            _query("lang", "The site's language, for comments that leave theirs open."),
            _query("format", "What the phase is set to send.", enum=["html", "text"], default="html"),
        ],
    )
    for status in REFUSALS:
        del coral["post"]["responses"][status]
    coral["post"]["responses"]["204"] = {"description": "The comment is allowed."}
    paths = {
        "/v1/verdicts": _post(
            "verdicts",
            "The verdict on a post, or those on a list of posts, in order",
            _content(_one_or_more(Post)),
            _content(_one_or_more(Verdict)),
            NO_KEY,
            security=KEYED,
            parameters=[_query("source", "The kind of post.", enum=list(get_args(Source)), default="forum")],
        ),
        "/v1alpha1/comments:analyze": _post(
            "analyze",
            "Scores in the form of the Perspective API",
            _content(_ref(AnalyzeCommentRequest)),
            _content(_ref(AnalyzeCommentResponse)),
            NO_KEY,
            security=KEYED,
        ),
        "/batch": _post("batch", "Many analyze calls", multipart, multipart, NO_KEY, security=KEYED),
        "/$discovery/rest": _get("discovery", "For Google's client libraries", "application/json"),
        "/coral": coral,
        "/live": _get("live", "Whether the process answers", "text/plain"),
        "/ready": _get("ready", "Whether a post would get its verdict", "text/plain", "Why it would not."),
        "/metrics": _get("metrics", "Metrics for Prometheus", "text/plain"),
    }
    schemes = {
        "bearer": {"type": "http", "scheme": "bearer"},
        "key": {"type": "apiKey", "in": "query", "name": "key"},
        "coral": {"type": "apiKey", "in": "header", "name": "X-Coral-Signature"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "jurystream", "version": version("jurystream")},
        "paths": paths,
        "components": {"schemas": _schemas(), "securitySchemes": schemes},
    }
