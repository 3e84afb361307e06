"""The language model that is asked about doubtful posts. There is none until a URL is named."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, SecretStr, model_validator

from jurystream.model.manifest import Share
from jurystream.settings.kinds import Group


def _base_url(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if "@" in parts.netloc or parts.query:
        raise ValueError("must hold no login and no query: give the key as referee_key")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be like http://127.0.0.1:8000/v1")
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not ((bare := key.get_secret_value().strip()).isascii() and bare.isprintable()):
        raise ValueError("must be one line of ASCII")
    return SecretStr(bare)


def _leaves_the_question(options: dict[str, Any]) -> dict[str, Any]:
    if taken := options.keys() & {"model", "messages", "stream"}:
        raise ValueError(f"cannot change {min(taken)}")
    return options


class RefereeSettings(Group):
    referee_url: Annotated[str, AfterValidator(_base_url)] | None = Field(
        None, description="A server with OpenAI's chat protocol, such as http://127.0.0.1:8000/v1."
    )
    referee_model: str | None = Field(None, description="The model's name on that server.")
    referee_key: Annotated[SecretStr, AfterValidator(_fits_a_header)] | None = Field(
        None, description="Its key. It has no flag, and is never printed."
    )
    referee_policy: FilePath | None = Field(None, description="A text file with your rules. Default: ours.")
    referee_from: Share | None = Field(
        None, description="The score from which it is asked. Default: the bundle's."
    )
    referee_in_flight: int = Field(8, ge=1, le=512, description="Calls under way at once, in each process.")
    referee_timeout: float = Field(30, gt=0, description="Seconds for one call.")
    referee_queue: int = Field(
        256, ge=0, description="Posts that may wait for a call, in a worker or the API."
    )
    referee_options: Annotated[dict[str, Any], AfterValidator(_leaves_the_question)] = Field(
        {}, description="Further fields for each request, in JSON. Null leaves one of ours out."
    )

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.referee_url and not self.referee_model:
            raise ValueError("referee_url needs referee_model")
        return self

    def without_referee(self) -> Self:
        return self.but(referee_url=None)
