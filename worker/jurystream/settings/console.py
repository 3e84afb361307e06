"""The moderators' console."""

from typing import Annotated

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr
from pydantic_settings import NoDecode

from jurystream.settings.kinds import Group, Port, Topic, as_list

CONSOLE_PORT = 8090


class ConsoleSettings(Group):
    console_port: Port | None = Field(
        None, description="The console's port. Default: 8090. If that is taken, `up` picks a free one."
    )
    console_url: str | None = Field(
        None,
        pattern=r"^https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?/?$",
        description="Where moderators reach the console from other machines. They then have to sign in.",
    )
    console_user_header: str | None = Field(
        None, pattern=r"^[\w-]+$", description="The header in which a proxy names who has signed in."
    )
    console_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(as_list)] = Field(
        [], description="The addresses or networks that may send that header. Default: loopback."
    )
    database: SecretStr | None = Field(
        None, description="The console's, as a postgresql:// or sqlite:// URL. Default: SQLite in DATA_DIR."
    )
    audit_share: float = Field(
        0.01, ge=0, le=1, description="The share of allowed posts that join the queue."
    )
    text_days: float = Field(
        30, gt=0, le=36_500, description="Days for which the console keeps a post's text."
    )
    decisions_topic: Topic = Field("moderation.decisions", description="The moderators' decisions.")
