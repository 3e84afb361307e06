"""Brokers, topics and the workers' group."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import NoDecode

from jurystream.messages import Source
from jurystream.settings.kinds import HOST_AND_PORT, Group, Topic, as_list

SOURCES: list[Source] = ["forum", "tweets", "memes"]


class KafkaSettings(Group):
    kafka: str | None = Field(
        None,
        pattern=f"^{HOST_AND_PORT}(,{HOST_AND_PORT})*$",
        description="Brokers, as host:port[,host:port]. Default: the local stack.",
    )
    kafka_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL."
    )
    kafka_ca_file: FilePath | None = Field(
        None, description="Authorities to trust, in PEM. Default: the system's."
    )
    kafka_cert_file: FilePath | None = Field(None, description="A client certificate, in PEM.")
    kafka_key_file: FilePath | None = Field(None, description="Its key, in PEM.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = Field(
        "PLAIN", description="For SASL: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."
    )
    kafka_username: str | None = Field(None, description="For SASL. With OAUTHBEARER, the client's id.")
    kafka_password: SecretStr | None = Field(
        None, description="For SASL, or the client's secret. It has no flag, and is never printed."
    )
    kafka_token_url: str | None = Field(None, description="For OAUTHBEARER: the token endpoint, over HTTPS.")
    kafka_token_scope: str | None = Field(None, description="The scope to ask it for.")
    kafka_token_extensions: str | None = Field(
        None,
        pattern=r"^[A-Za-z]+=[!-+\--~]+(,[A-Za-z]+=[!-+\--~]+)*$",
        description="SASL extensions, as name=value[,name=value].",
    )
    kafka_transactions: bool = Field(
        True,
        description="Fence a partition's former owner. Turn it off only for a broker without transactions.",
    )

    sources: Annotated[list[Source], NoDecode, BeforeValidator(as_list)] = Field(
        [], description="Of forum, tweets and memes. Default: each whose topic exists or can be created."
    )
    forum_topic: Topic = Field("posts.forum", description="Input: forum posts.")
    tweets_topic: Topic = Field("posts.tweets", description="Input: tweets.")
    memes_topic: Topic = Field("posts.memes", description="Input: the texts of memes.")
    labels_topic: Topic = Field("moderation.labels", description="Output: labels.")
    distributions_topic: Topic = Field("moderation.distributions", description="Output: distributions.")
    dead_letters_topic: Topic = Field("moderation.dead-letters", description="Output: dead letters.")
    partitions: int = Field(6, ge=1, description="For topics that jurystream creates.")
    replication: int | None = Field(None, ge=1, description="Likewise. Default: the broker's.")
    dead_letter_hours: int = Field(72, ge=1, description="Retention of a dead-letter topic that it creates.")
    group: Topic = Field("jurystream", description="The workers' consumer group.")
    session_timeout: float = Field(
        20, ge=1, description="Seconds until a silent worker's partitions move on."
    )
    in_flight: int = Field(2, ge=1, le=64, description="Batches under way at once. Try 4 to 8 for a GPU.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({*self.input_topics, *self.output_topics}) < len({*self.sources} or SOURCES) + 3:
            raise ValueError("the six topics need six different names")
        sasl = self.kafka_protocol.startswith("SASL")
        if {bool(self.kafka_username), bool(self.kafka_password)} != {sasl}:
            raise ValueError("a SASL kafka_protocol, kafka_username and kafka_password go together")
        if (sasl and self.kafka_mechanism == "OAUTHBEARER") != bool(self.kafka_token_url):
            raise ValueError("a SASL kafka_protocol with OAUTHBEARER and kafka_token_url go together")
        url = urlsplit(self.kafka_token_url or "https://")
        if url.scheme != "https" and (
            url.scheme != "http" or url.hostname not in ("127.0.0.1", "::1", "localhost")
        ):
            raise ValueError("kafka_token_url gets the client's secret, so it must start with https://")
        if (self.kafka_ca_file or self.kafka_cert_file) and not self.kafka_protocol.endswith("SSL"):
            raise ValueError("Kafka's certificates need kafka_protocol SSL or SASL_SSL")
        if bool(self.kafka_cert_file) != bool(self.kafka_key_file):
            raise ValueError("kafka_cert_file and kafka_key_file go together")
        return self

    @property
    def input_topics(self) -> dict[str, Source]:
        return {self.topic_for(source): source for source in self.sources or SOURCES}

    @property
    def output_topics(self) -> list[str]:
        return [self.labels_topic, self.distributions_topic, self.dead_letters_topic]

    def topic_for(self, source: Source) -> str:
        return str(getattr(self, f"{source}_topic"))

    def with_own_topics(self, name: str) -> Self:
        """Topics and a group that no live worker or consumer sees."""
        topics = {
            field: f"{name}.{field[:-6]}" for field in type(self).model_fields if field.endswith("_topic")
        }
        return self.but(group=name, health_port=0, sources=[], **topics)
