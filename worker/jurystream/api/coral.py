"""POST /coral: an external moderation phase for Coral.

Coral publishes a comment if the answer is an error or is late. So only a wrong signature gets an error.
"""

import asyncio
import hmac
import logging
from collections.abc import Sequence
from functools import partial
from typing import Literal

from aiohttp import web
from prometheus_client import Counter
from pydantic import BaseModel, Field, SecretStr

from jurystream.api.connections import waited
from jurystream.api.guard import GuardedModerator
from jurystream.api.intake import Intake, Text, any_match, message_of
from jurystream.api.refusal import RefusedError
from jurystream.backends.triton import TritonError
from jurystream.messages import ACTIONS, MAX_TEXT, Action, Post
from jurystream.moderation.metrics import count_verdicts
from jurystream.moderation.policy import REVIEW, Policy
from jurystream.moderation.reading import Reading
from jurystream.settings.api import ApiSettings

FALLBACKS = Counter(
    "jurystream_coral_fallbacks", "Answers to Coral that rest on no whole verdict.", ["cause"]
)
CAUSES = {408: "deadline", 429: "overload", 500: "error", 503: "outage"}  # by what others would be told
UNREADABLE = "unreadable"
for each in (*CAUSES.values(), UNREADABLE):
    FALLBACKS.labels(each)

log = logging.getLogger(__name__)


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
    fallback: str | None = Field(None, description="Why there was no whole verdict. Coral ignores it.")


def signed(body: bytes, header: str, secrets: Sequence[SecretStr]) -> bool:
    """While a secret is being replaced, Coral signs with the old one and the new one."""
    digests = (hmac.digest(secret.get_secret_value().encode(), body, "sha256") for secret in secrets)
    return any_match(header.split(","), [f"sha256={digest.hex()}" for digest in digests])


class SoFar:
    """The latest reading of a comment, while encoders are still to be heard."""

    latest: tuple[Policy, Reading] | None = None

    def __call__(self, _: Sequence[int], policy: Policy, reading: Reading) -> None:
        self.latest = policy, reading

    def action(self) -> Action:
        """Never allow: a comment that the reader clears is finished, and any other needs a second opinion."""
        found = self.latest[0].decide(self.latest[1]).actions.tolist() if self.latest else []
        return ACTIONS[max([REVIEW, *found])]


async def answer(
    intake: Intake, guard: GuardedModerator, settings: ApiSettings, request: web.Request
) -> web.Response:
    if not settings.coral_secrets:
        raise RefusedError(403, "this path is closed until CORAL_SECRETS is set")
    if not (signatures := request.headers.get("X-Coral-Signature")):
        raise RefusedError(403, "X-Coral-Signature is missing")
    so_far, deadline = SoFar(), settings.coral_deadline
    arrived = asyncio.get_running_loop().time() - waited(request)
    try:
        async with asyncio.timeout_at(arrived + deadline) as limit:
            body = await intake.body(request)
            if not signed(body, signatures, settings.coral_secrets):
                raise RefusedError(403, "X-Coral-Signature matches none of CORAL_SECRETS")
            # In a burst, those that began late would all end late, and their answers would fall due at once.
            async with asyncio.timeout_at(arrived + deadline / 3) as waiting:
                post = await guard.aside.parsed(_post_of, body, request.query.get("format", "html"))
                hints, begun = request.query.getall("lang", []), partial(waiting.reschedule, None)
                size = await guard.size([post])
                verdicts = await guard.attempt([post], size, hints=hints, meanwhile=so_far, begun=begun)
        verdicts = await guard.moderator.refereed(verdicts, deadline=limit.when())
        count_verdicts(verdicts)
        return _opinion(verdicts[0].action)
    except TimeoutError:
        status, cause = 408, f"no verdict within {deadline:g} s"
    except TritonError:
        status, cause = 503, "a model does not answer"
    except RefusedError as error:
        if error.status == 403:
            raise
        status, cause = error.status, str(error)
    except Exception as error:
        log.exception("a request failed")
        status, cause = 500, f"judging failed with {type(error).__name__}"
    FALLBACKS.labels(CAUSES.get(status, UNREADABLE)).inc()
    return _opinion(so_far.action(), cause)


def _post_of(body: bytes, form: str) -> Post:
    if form not in ("html", "text"):
        raise RefusedError(400, "format must be html or text")
    if len(text := message_of(body, CoralRequest).comment.body) > MAX_TEXT:
        raise RefusedError(413, f"the comment is longer than {MAX_TEXT} characters")
    return Post.of({"id": 0, "text": text, "format": form})


def _opinion(action: Action, fallback: str | None = None) -> web.Response:
    if action == "allow":
        return web.Response(status=204)
    opinion = CoralResponse(status="SYSTEM_WITHHELD" if action == "hold" else None, fallback=fallback)
    return web.json_response(text=opinion.model_dump_json(exclude_none=True))
