"""The document from which Google's client libraries learn the methods, and where to send them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from jurystream.api.perspective.messages import AnalyzeCommentRequest, AnalyzeCommentResponse

VERSION = "v1alpha1"


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """A JSON Schema in the few words that a discovery document has."""
    schema = schema.get("anyOf", [{}])[0] | schema  # the other choice is null
    plain = {word: schema[word] for word in ("$ref", "type", "description", "enum") if word in schema}
    plain |= {word: _plain(schema[word]) for word in ("items", "additionalProperties") if word in schema}
    if "properties" in schema:
        plain["properties"] = {name: _plain(field) for name, field in schema["properties"].items()}
    return plain


@cache
def _schemas() -> dict[str, Any]:
    _, found = models_json_schema(
        [(AnalyzeCommentRequest, "validation"), (AnalyzeCommentResponse, "serialization")],
        ref_template="{model}",
    )
    unread = {f"SuggestCommentScore{part}": {"type": "object"} for part in ("Request", "Response")}
    return {name: {"id": name, **_plain(schema)} for name, schema in (found["$defs"] | unread).items()}


def _method(name: str, description: str, message: str) -> dict[str, Any]:
    return {
        "id": f"commentanalyzer.comments.{name}",
        "description": description,
        "httpMethod": "POST",
        "path": f"{VERSION}/comments:{name}",
        "flatPath": f"{VERSION}/comments:{name}",
        "parameters": {},
        "parameterOrder": [],
        "request": {"$ref": f"{message}Request"},
        "response": {"$ref": f"{message}Response"},
    }


def document(root: str, attributes: Sequence[str]) -> dict[str, Any]:
    """It names no OAuth scope, so a client never goes looking for Google credentials."""
    methods = {
        "analyze": _method("analyze", f"Scores a comment for {', '.join(attributes)}.", "AnalyzeComment"),
        "suggestscore": _method("suggestscore", "Answers 501: nothing is stored.", "SuggestCommentScore"),
    }
    return {
        "kind": "discovery#restDescription",
        "discoveryVersion": "v1",
        "id": f"commentanalyzer:{VERSION}",
        "name": "commentanalyzer",
        "version": VERSION,
        "title": "jurystream",
        "protocol": "rest",
        "rootUrl": root,
        "baseUrl": root,
        "servicePath": "",
        "basePath": "",
        "batchPath": "batch",
        "parameters": {
            "key": {"type": "string", "location": "query"},
            "alt": {"type": "string", "location": "query", "default": "json", "enum": ["json"]},
        },
        "schemas": _schemas(),
        "resources": {"comments": {"methods": methods}},
    }
