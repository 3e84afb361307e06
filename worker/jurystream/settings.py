"""Settings. Each comes from a flag, or from the environment as JURYSTREAM_<NAME>."""

import difflib
import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from jurystream.bundle import Actions, Bundle, Share, shipped
from jurystream.errors import JurystreamError, describe
from jurystream.messages import Source

PREFIX = "JURYSTREAM_"
HEALTH_PORT = 9464
# What Kubernetes sets for any Service whose name starts with jurystream.
SERVICE_LINK = re.compile(rf"{PREFIX}(\w*SERVICE_(HOST|PORT)|\w*PORT_\d+_(TCP|UDP)|\w*PORT=(tcp|udp)://)")


class SettingsError(JurystreamError):
    pass


def _list(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.startswith("[") else [x.strip() for x in value.split(",") if x.strip()]


def _by_language(value: Any) -> Any:
    """`de=0.5,en=0.6`, or one number for every language."""
    if not isinstance(value, str):
        return value
    if value.startswith("{"):
        return json.loads(value)
    pairs = (part.rpartition("=") for part in _list(value))
    return {lang.strip().lower() or "*": number for lang, _, number in pairs}


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual) / "jurystream"


SystemName = Literal["jury", "ficode", "uned-1", "uned-2", "uned-3"]
ByLanguage = Annotated[dict[str, Share], NoDecode, BeforeValidator(_by_language)]
Topic = Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
Port = Annotated[int, Field(ge=0, le=65535)]
HOST_AND_PORT = r"[^\s,/@]+:\d{1,5}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, extra="forbid")

    bundle: Annotated[list[str], NoDecode, BeforeValidator(_list)] = Field(
        [], description="Bundles, by shipped name or folder. Default: all that ship."
    )
    system: Annotated[list[SystemName], NoDecode, BeforeValidator(_list)] = Field(
        [], description="Systems. Each bundle runs the first that it can, or else jury."
    )
    screen: bool = Field(True, description="Let jury's screen answer clearly harmless posts.")
    review_from: ByLanguage = Field(
        {}, description="Overrides the bundles' review threshold: 0.5 or de=0.5,en=0.6."
    )
    hold_from: ByLanguage = Field({}, description="Overrides the hold threshold, likewise.")
    forum_lang: Language = Field("de", description="The language of a forum post that is too short to tell.")
    tweets_lang: Language = Field("en", description="Likewise for tweets.")
    memes_lang: Language = Field("en", description="Likewise for memes.")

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
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="For SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    kafka_username: str | None = Field(None, description="For SASL.")
    kafka_password: SecretStr | None = Field(
        None, description="For SASL. It has no flag, and is never printed."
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

    triton: str | None = Field(
        None, pattern=f"^{HOST_AND_PORT}$", description="Triton's gRPC host:port. Default: the local stack."
    )
    triton_tls: bool = Field(False, description="Use TLS to Triton. A CA file implies it.")
    triton_ca_file: FilePath | None = Field(None, description="Authorities to trust, in PEM.")
    triton_timeout: float = Field(
        300, gt=0, description="Seconds until a request is given up and sent again."
    )
    batch_size: int = Field(256, ge=1, le=4096, description="Most posts in one batch.")
    in_flight: int = Field(2, ge=1, le=64, description="Batches under way at once. Try 4 to 8 for a GPU.")

    host: str = Field("127.0.0.1", description="Where `serve`, and a worker's health and metrics, listen.")
    health_port: Port | None = Field(
        None, description="A worker's. Default: 9464, or any free port if taken."
    )
    kafka_port: Port = Field(9092, description="The local Kafka's port.")
    triton_port: Port = Field(8001, description="The gRPC port of `serve` and `up`.")
    triton_metrics_port: Port | None = Field(None, description="Triton's own metrics. Default: off.")
    triton_cert_file: FilePath | None = Field(
        None, description="Makes `serve` use TLS: its certificate, in PEM."
    )
    triton_key_file: FilePath | None = Field(None, description="Its key, in PEM.")
    threads: int = Field(0, ge=0, description="CPU threads for each encoder. 0: one a core.")
    cache_dir: Path = Field(
        default_factory=lambda: _folder("XDG_CACHE_HOME", ".cache"),
        description="Compiled models and Kafka's jars. Default: ~/.cache/jurystream.",
    )
    data_dir: Path = Field(
        default_factory=lambda: _folder("XDG_DATA_HOME", ".local/share"),
        description="The local stack's topics and logs. Default: ~/.local/share/jurystream.",
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = Field(
        "info", description="debug, info, warning or error."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({*self.input_topics, *self.output_topics}) < 6:
            raise ValueError("the six topics need six different names")
        sasl = self.kafka_protocol.startswith("SASL")
        if {bool(self.kafka_username), bool(self.kafka_password)} != {sasl}:
            raise ValueError("a SASL kafka_protocol, kafka_username and kafka_password go together")
        if (self.kafka_ca_file or self.kafka_cert_file) and not self.kafka_protocol.endswith("SSL"):
            raise ValueError("Kafka's certificates need kafka_protocol SSL or SASL_SSL")
        for server in ("kafka", "triton"):
            if bool(getattr(self, f"{server}_cert_file")) != bool(getattr(self, f"{server}_key_file")):
                raise ValueError(f"{server}_cert_file and {server}_key_file go together")
        return self

    @classmethod
    def load(cls, **flags: Any) -> Self:
        known = [PREFIX + name.upper() for name in cls.model_fields]
        for name, value in list(os.environ.items()):
            if SERVICE_LINK.match(f"{name}={value}"):
                del os.environ[name]
        for name in os.environ:
            if name.upper().startswith(PREFIX) and name.upper() not in known:
                near = difflib.get_close_matches(name.upper(), known, n=1, cutoff=0.8)
                raise SettingsError(f"{name} is no setting" + (f": did you mean {near[0]}?" if near else ""))
        try:
            return cls(**flags)
        except ValidationError as error:
            raise SettingsError(f"bad setting: {describe(error)}") from None

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def environment(self) -> dict[str, str]:
        """The environment in which a child process has these settings."""
        values = self.model_dump(mode="json", exclude_none=True)
        if self.kafka_password:
            values["kafka_password"] = self.kafka_password.get_secret_value()
        own = {PREFIX + k.upper(): v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}
        return {
            name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
        } | own

    @property
    def input_topics(self) -> dict[str, Source]:
        return {self.forum_topic: "forum", self.tweets_topic: "tweets", self.memes_topic: "memes"}

    @property
    def output_topics(self) -> list[str]:
        return [self.labels_topic, self.distributions_topic, self.dead_letters_topic]

    @property
    def default_lang(self) -> dict[Source, str]:
        return {"forum": self.forum_lang, "tweets": self.tweets_lang, "memes": self.memes_lang}

    def topic_for(self, source: Source) -> str:
        return str(getattr(self, f"{source}_topic"))

    def with_own_topics(self, name: str) -> Self:
        """Topics and a group that no live worker or consumer sees."""
        topics = {
            field: f"{name}.{field[:-6]}" for field in type(self).model_fields if field.endswith("_topic")
        }
        return self.but(group=name, health_port=0, **topics)

    def private_triton(self) -> Self:
        """For a Triton that only this command uses."""
        return self.but(host="127.0.0.1", triton_port=0, triton_metrics_port=None, triton_cert_file=None)

    def with_local_triton(self, address: str) -> Self:
        return self.but(triton=address, triton_tls=False, triton_ca_file=None)

    def open_bundles(self) -> list[Bundle]:
        return [Bundle.open(name) for name in dict.fromkeys(self.bundle or shipped())]

    def actions_for(self, lang: str, usual: Actions) -> Actions:
        review = self.review_from.get(lang, self.review_from.get("*", usual.review))
        hold = self.hold_from.get(lang, self.hold_from.get("*", usual.hold))
        if review > hold:
            raise SettingsError(f"for {lang}, review_from ({review}) is above hold_from ({hold})")
        return Actions(review=review, hold=hold)
