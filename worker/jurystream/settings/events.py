"""How a platform's own records become posts."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, SecretStr, model_validator

from jurystream.messages import Source
from jurystream.settings.kinds import Group
from jurystream.settings.mapping import checked_mapping


def _registry_urls(urls: str) -> str:
    for url in map(urlsplit, map(str.strip, urls.split(","))):
        if "@" in urls:  # the URL is logged
            raise ValueError("give credentials as schema_registry_username and schema_registry_password")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.query:
            raise ValueError("must be like https://host:port, with a path if the registry has one")
    return urls


Expression = Annotated[str, AfterValidator(checked_mapping)]
Envelope = Literal["debezium"]


class EventSettings(Group):
    forum_mapping: Expression | None = Field(
        None, description="A JMESPath expression that makes a post of each record on the forum topic."
    )
    tweets_mapping: Expression | None = Field(None, description="Likewise for tweets.")
    memes_mapping: Expression | None = Field(None, description="Likewise for memes.")
    forum_envelope: Envelope | None = Field(
        None, description="debezium: the forum topic's records are change events."
    )
    tweets_envelope: Envelope | None = Field(None, description="Likewise for tweets.")
    memes_envelope: Envelope | None = Field(None, description="Likewise for memes.")
    debezium_placeholder: str = Field(
        "__debezium_unavailable_value",
        min_length=1,
        description="The connector's unavailable.value.placeholder.",
    )

    schema_registry: Annotated[str, AfterValidator(_registry_urls)] | None = Field(
        None, description="The URL of a schema registry, for framed Avro and JSON Schema records."
    )
    schema_registry_username: str | None = Field(None, description="For basic authentication.")
    schema_registry_password: SecretStr | None = Field(None, description="Likewise. It is never printed.")
    schema_registry_ca_file: FilePath | None = Field(None, description="Authorities to trust, in PEM.")
    schema_registry_cert_file: FilePath | None = Field(None, description="A client certificate, in PEM.")
    schema_registry_key_file: FilePath | None = Field(None, description="Its key, in PEM.")

    @model_validator(mode="after")
    def _registry_is_whole(self) -> Self:
        if bool(self.schema_registry_username) != bool(self.schema_registry_password):
            raise ValueError("schema_registry_username and schema_registry_password go together")
        if bool(self.schema_registry_cert_file) != bool(self.schema_registry_key_file):
            raise ValueError("schema_registry_cert_file and schema_registry_key_file go together")
        if self.schema_registry_username and not self.schema_registry:
            raise ValueError("schema_registry_username needs schema_registry")
        certificates = self.schema_registry_ca_file or self.schema_registry_cert_file
        if certificates and not (self.schema_registry or "").startswith("https:"):
            raise ValueError("the registry's certificates need an https schema_registry")
        return self

    def mapping_for(self, source: Source) -> str | None:
        return getattr(self, f"{source}_mapping")

    def envelope_for(self, source: Source) -> Envelope | None:
        return getattr(self, f"{source}_envelope")

    def takes_events(self, source: Source) -> bool:
        """Whether this source's records are something other than posts."""
        return bool(self.mapping_for(source) or self.envelope_for(source))

    def with_plain_posts(self) -> Self:
        return self.but(**{name: field.default for name, field in EventSettings.model_fields.items()})
