"""Take a request in: check its key, and read its body within the limits of size and time."""

import asyncio
import hmac
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from aiohttp import web
from pydantic import BaseModel, BeforeValidator, ValidationError

from jurystream.api.aside import SMALL_BODY
from jurystream.api.refusal import RefusedError
from jurystream.errors import describe
from jurystream.messages import MAX_RECORD_BYTES, SURROGATE, MalformedPostError, parse_json
from jurystream.settings.api import ApiSettings

MAX_ARRIVING = 32 * MAX_RECORD_BYTES  # bytes of all the incomplete bodies. Small ones always find room

Model = TypeVar("Model", bound=BaseModel)
# Half an emoji becomes U+FFFD, which is as long in UTF-16.
Text = Annotated[str, BeforeValidator(lambda x: SURROGATE.sub("\ufffd", x) if isinstance(x, str) else x)]


def any_match(offered: Iterable[str], valid: Iterable[str]) -> bool:
    """In a time that does not tell how near a guess came."""
    secrets = [secret.encode(errors="surrogatepass") for secret in valid]
    guesses = (guess.strip().encode(errors="surrogatepass") for guess in offered)
    return any(hmac.compare_digest(guess, secret) for guess in guesses for secret in secrets)


class Intake:
    def __init__(self, settings: ApiSettings) -> None:
        self.keys = [key.get_secret_value() for key in settings.api_keys]
        self.timeout = settings.api_timeout
        self.arriving = 0

    def check_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> None:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        bearer = token if scheme.lower() == "bearer" else ""
        offered = [bearer, query.get("key", ""), headers.get("X-Goog-Api-Key", "")]
        if self.keys and not any_match(offered, self.keys):
            raise RefusedError(
                401,
                "the key is not one of API_KEYS" if any(offered) else "give a key: Bearer KEY or ?key=KEY",
            )

    async def body(
        self,
        request: web.Request,
        vouches: Callable[[bytes], bool] | None = None,
        most: int = MAX_RECORD_BYTES,
    ) -> bytes:
        """`vouches` sees the body's beginning as it grows, until it is satisfied or raises."""
        too_large = RefusedError(413, f"the body is larger than {most} bytes")
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            raise RefusedError(415, "the body must not be compressed")
        if (request.content_length or 0) > most:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(self.timeout):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self.arriving += len(chunk)
                    if len(body) > most:
                        raise too_large
                    if vouches and vouches(bytes(body[:SMALL_BODY])):
                        vouches = None
                    if (
                        self.arriving > MAX_ARRIVING
                        and len(body) > SMALL_BODY
                        and not request.content.is_eof()
                    ):
                        raise RefusedError(429, "too many large bodies are arriving")
        except TimeoutError:
            raise RefusedError(408, f"the body did not arrive within {self.timeout:g} s") from None
        except web.RequestPayloadError:
            raise RefusedError(400, "the body's chunks are malformed") from None
        finally:
            self.arriving -= len(body)
        return bytes(body)


def json_of(body: bytes) -> Any:
    try:
        return parse_json(body.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise RefusedError(400, f"not UTF-8 at byte {error.start}") from None
    except MalformedPostError as error:
        raise RefusedError(400, str(error)) from None


def message_of(body: bytes, model: type[Model]) -> Model:
    if not isinstance(fields := json_of(body), dict):
        raise RefusedError(400, "not a JSON object")
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise RefusedError(400, describe(error)) from None
