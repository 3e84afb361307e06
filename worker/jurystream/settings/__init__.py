"""Settings. Each comes from a flag, or from the environment as JURYSTREAM_<NAME>."""

import difflib
import json
import os
import re
from typing import Any, Self

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from jurystream.errors import describe
from jurystream.settings.api import ApiSettings
from jurystream.settings.console import ConsoleSettings
from jurystream.settings.events import EventSettings
from jurystream.settings.judging import JudgingSettings
from jurystream.settings.kafka import KafkaSettings
from jurystream.settings.kinds import SettingsError
from jurystream.settings.serving import HEALTH_PORT, ServingSettings

__all__ = ["HEALTH_PORT", "PREFIX", "Settings", "SettingsError"]

PREFIX = "JURYSTREAM_"
# What Kubernetes sets for any Service whose name starts with jurystream.
SERVICE_LINK = re.compile(rf"{PREFIX}(\w*SERVICE_(HOST|PORT)|\w*PORT_\d+_(TCP|UDP)|\w*PORT=(tcp|udp)://)")


class Settings(
    BaseSettings, ApiSettings, ConsoleSettings, ServingSettings, EventSettings, KafkaSettings, JudgingSettings
):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True, extra="forbid")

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

    def with_own_topics(self, name: str) -> Self:
        """They hold plain posts, whatever the live topics hold."""
        return super().with_own_topics(name).with_plain_posts()

    def environment(self) -> dict[str, str]:
        """The environment in which a child process has these settings."""
        values = self.model_dump(mode="json", exclude_none=True)
        for name, value in self:
            if isinstance(value, SecretStr):
                values[name] = value.get_secret_value()
            elif isinstance(value, list) and value and isinstance(value[0], SecretStr):
                values[name] = [secret.get_secret_value() for secret in value]
        own = {PREFIX + k.upper(): v if isinstance(v, str) else json.dumps(v) for k, v in values.items()}
        return {
            name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
        } | own
