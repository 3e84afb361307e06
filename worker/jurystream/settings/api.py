"""The HTTP API."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, model_validator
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
    coral_deadline: float = Field(
        0.15, gt=0, description="Seconds until /coral answers with the reading so far, or else with review."
    )
    api_cert_file: FilePath | None = Field(
        None, description="Makes the API use TLS: its certificates, in PEM."
    )
    api_key_file: FilePath | None = Field(None, description="Its key, in PEM.")
    api_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$",
        description="The API's address behind a proxy. Default: the one that each request names.",
    )
    api_capacity: int = Field(128, ge=1, description="Comments under way at once. Further ones get 429.")
    api_connections: int = Field(1024, ge=2, description="Open connections. A further one closes an old one.")
    api_timeout: float = Field(
        10, gt=0, description="Seconds for a request's headers, for its body, and for a comment's verdict."
    )

    @model_validator(mode="after")
    def _api_certificate_has_key(self) -> Self:
        if bool(self.api_cert_file) != bool(self.api_key_file):
            raise ValueError("api_cert_file and api_key_file go together")
        return self
