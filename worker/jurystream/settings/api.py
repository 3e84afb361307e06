"""The HTTP API."""

from typing import Annotated

from pydantic import BeforeValidator, Field, SecretStr
from pydantic_settings import NoDecode

from jurystream.settings.kinds import Group, Port, as_list

API_PORT = 8080

Secrets = Annotated[list[Annotated[SecretStr, Field(min_length=1)]], NoDecode, BeforeValidator(as_list)]


class ApiSettings(Group):
    api_port: Port | None = Field(
        None, description="The API's port. Default: 8080. If that is taken, `up` picks a free one."
    )
    api_keys: Secrets = Field([], description="The keys that the API takes. With none, it stays on loopback.")
    coral_secrets: Secrets = Field([], description="Coral's signing secrets. With none, /coral is closed.")
    api_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$",
        description="The API's address behind a proxy. Default: the one that each request names.",
    )
    api_capacity: int = Field(128, ge=1, description="Comments under way at once. Further ones get 429.")
    api_timeout: float = Field(
        10, gt=0, description="Seconds for a request's headers, for its body, and for a comment's verdict."
    )
