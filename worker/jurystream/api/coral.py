"""POST /coral: an external moderation phase for Coral."""

import hmac
from collections.abc import Sequence
from typing import Literal

from aiohttp import web
from pydantic import BaseModel, Field, SecretStr

from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake, Text, any_match, message_of
from jurystream.api.language import Languages
from jurystream.api.refusal import RefusedError
from jurystream.messages import MAX_TEXT, Action, Post
from jurystream.model.text import prepare


class CoralComment(BaseModel):
    body: Text = Field(repr=False)


class CoralRequest(BaseModel):
    """Coral's other fields are ignored."""

    comment: CoralComment


class CoralFlag(BaseModel):
    actionType: Literal["FLAG"] = "FLAG"
    reason: Literal["COMMENT_DETECTED_TOXIC"] = "COMMENT_DETECTED_TOXIC"


class CoralResponse(BaseModel):
    actions: list[CoralFlag] = [CoralFlag()]
    # Any status, even NONE, ends Coral's pipeline, and would publish a comment on a premoderated site.
    status: Literal["SYSTEM_WITHHELD"] | None = Field(None, description="Only for hold.")


def signed(body: bytes, header: str, secrets: Sequence[SecretStr]) -> bool:
    """While a secret is being replaced, Coral signs with the old one and the new one."""
    digests = (hmac.digest(secret.get_secret_value().encode(), body, "sha256") for secret in secrets)
    return any_match(header.split(","), [f"sha256={digest.hex()}" for digest in digests])


async def answer(
    intake: Intake,
    guard: GuardedModerator,
    languages: Languages,
    secrets: Sequence[SecretStr],
    request: web.Request,
) -> web.Response:
    if not secrets:
        raise RefusedError(403, "this path is closed until CORAL_SECRETS is set")
    if not (signatures := request.headers.get("X-Coral-Signature")):
        raise RefusedError(403, "X-Coral-Signature is missing")
    body = await intake.body(request)
    if not signed(body, signatures, secrets):
        raise RefusedError(403, "X-Coral-Signature matches none of CORAL_SECRETS")
    text = message_of(body, CoralRequest).comment.body
    if (form := request.query.get("format", "html")) not in ("html", "text"):
        raise RefusedError(400, "format must be html or text")
    if len(text) > MAX_TEXT:  # on an error, Coral would publish it unseen
        return _opinion("review")
    lang = languages.of(prepare(text, form == "html").passages, request.query.getall("lang", []))
    [verdict] = await guard.verdicts([Post.of({"id": 0, "text": text, "lang": lang, "format": form})])
    return _opinion(verdict.action)


def _opinion(action: Action) -> web.Response:
    if action == "allow":
        return web.Response(status=204)
    opinion = CoralResponse(status="SYSTEM_WITHHELD" if action == "hold" else None)
    return web.json_response(text=opinion.model_dump_json(exclude_none=True))
