"""One call in OpenAI's chat protocol. The library is slow to import, so only a referee imports this."""

from typing import Any

import httpx2
import openai
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from jurystream.referee.answers import NoAnswerError
from jurystream.settings.referee import RefereeSettings

MAX_ANSWER_BYTES = 1_000_000
HEADERS = {
    "host",
    "accept",
    "content-type",
    "content-length",
    "x-stainless-raw-response",
}  # it reads the last itself


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class Usage(BaseModel):
    total_tokens: NonNegativeInt = Field(0, lt=2**31)


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    usage: Usage | None = None


class Chat:
    def __init__(self, settings: RefereeSettings) -> None:
        assert settings.referee_url and settings.referee_model
        self.model, self.key = settings.referee_model, settings.referee_key
        http = httpx2.AsyncClient(
            event_hooks={"request": [self._only_our_headers]},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=settings.referee_in_flight),
            trust_env=settings.referee_url.startswith("https:"),  # a proxy could read plain HTTP
            follow_redirects=False,
        )
        self._client = openai.AsyncOpenAI(
            base_url=settings.referee_url, api_key="unused", max_retries=0, timeout=None, http_client=http
        )
        self._create = self._client.chat.completions.with_streaming_response.create

    async def _only_our_headers(self, request: httpx2.Request) -> None:
        """The library adds keys and names from OPENAI_* variables, which are meant for another server."""
        for name in set(request.headers) - HEADERS:
            del request.headers[name]
        request.headers["User-Agent"] = "jurystream"
        if self.key:
            request.headers["Authorization"] = f"Bearer {self.key.get_secret_value()}"

    async def complete(self, request: dict[str, Any]) -> Completion:
        """No error quotes the server, since it may quote the post or the key."""
        body = bytearray()
        try:
            async with self._create(model=self.model, messages=[], extra_body=request) as response:
                async for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise NoAnswerError("nonsense", f"its answer is over {MAX_ANSWER_BYTES} bytes")
            return Completion.model_validate_json(body)
        except openai.APIStatusError as error:
            raise _for_status(error.response) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            raise NoAnswerError(
                "away", f"no connection ({type(error.__cause__ or error).__name__})"
            ) from None
        except ValidationError:
            raise NoAnswerError("nonsense", "its answer is no chat completion: check REFEREE_URL") from None

    async def close(self) -> None:
        await self._client.close()


def _for_status(response: httpx2.Response) -> NoAnswerError:
    status = f"HTTP status {response.status_code}"
    if response.status_code == 429:
        seconds = response.headers.get("Retry-After", "")[:6]
        return NoAnswerError("rate_limited", status, rest=int(seconds) if seconds.isdecimal() else 1)
    if response.status_code >= 500:
        return NoAnswerError("away", status)
    check = {401: "KEY", 403: "KEY", 400: "OPTIONS and the model's context", 404: "URL and REFEREE_MODEL"}
    return NoAnswerError("refused", f"{status}: check REFEREE_{check.get(response.status_code, 'URL')}")
